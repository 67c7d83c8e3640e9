"""Answers a question with SmolLM2, a token at a time. The keys and values grow in place.

scripts/export-models smollm2
python examples/generate_text.py models/exported/smollm2.onnx "What is the capital of France?"
"""

import argparse

import numpy as np
from transformers import AutoTokenizer

import tarn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", help="a plain export, or the file of onnxruntime-genai's builder")
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=100, help="the most to generate")
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    chat = [{"role": "user", "content": args.question}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    tokens: list[int] = tokenizer(prompt).input_ids
    first = len(tokens)

    session = tarn.InferenceSession(args.model)
    heads, head_size = 3, 64
    pasts = [port.name for port in session.get_inputs() if port.name.startswith("past")]
    presents = [port.name for port in session.get_outputs() if port.name.startswith("present")]
    caches = [tarn.Cache((1, heads, first + args.tokens, head_size)) for _ in pasts]

    while len(tokens) < first + args.tokens and tokens[-1] != tokenizer.eos_token_id:
        feeds = {
            "input_ids": np.array([tokens[caches[0].length :]]),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            **dict(zip(pasts, caches, strict=True)),
        }
        (logits,) = session.run(["logits"], feeds, into=dict(zip(presents, caches, strict=True)))
        tokens.append(int(logits[0, -1].argmax()))
    print(tokenizer.decode(tokens[first:], skip_special_tokens=True))


if __name__ == "__main__":
    main()
