"""Exports real models into models/exported, as NAME.onnx with inputs in NAME.inputs/."""

import argparse
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import torch

from models import store
from models.export.catalog import CATALOG


def export(name: str) -> None:
    torch.manual_seed(0)
    store.FOLDER.mkdir(exist_ok=True)
    # The model appears last, so that an interrupted export does not look finished.
    with tempfile.TemporaryDirectory(dir=store.FOLDER) as folder:
        draft = Path(folder, store.model_path(name).name)
        store.save_samples(name, CATALOG[name](draft))
        for file in sorted(Path(folder).iterdir(), key=lambda file: file == draft):
            file.replace(store.FOLDER / file.name)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/export-models", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="names or globs (default: all)")
    parser.add_argument("--list", action="store_true", help="only print the names")
    parser.add_argument("--force", action="store_true", help="export again what is already there")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    failed = []
    for name in store.select(args.names, CATALOG):
        if args.list:
            print(name)
        elif args.force or not store.model_path(name).exists():
            print(f"Exporting {name}", flush=True)
            try:
                export(name)
            except Exception:
                traceback.print_exc()
                failed.append(name)
    if failed:
        print("Could not export:", *failed, file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
