"""Seeds for ai.onnx.ml, and for the operators of com.microsoft that skl2onnx writes."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

ML, CONTRIB = "ai.onnx.ml", "com.microsoft"
ROWS = np.float32([[0, 1], [np.nan, -2], [3, 0.5]])
WORDS = np.array([["a b, é"], ["b"]], object)
BRANCHES = {
    "nodes_treeids": [0, 0, 0, 0, 0, 1],
    "nodes_nodeids": [0, 1, 2, 3, 4, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "BRANCH_EQ", "LEAF", "LEAF", "LEAF"],
    "nodes_featureids": [0, 0, 1, 0, 0, 0],
    "nodes_values": [0.5, 0.0, -2.0, 0.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 3, 0, 0, 0],
    "nodes_falsenodeids": [2, 0, 4, 0, 0, 0],
    "nodes_missing_value_tracks_true": [0, 0, 1, 0, 0, 0],
}
LABELS = {"classlabels_strings": ["a", "b", "c"]}
VECTORS = {"support_vectors": [1.0, 0.0, -1.0] * 2, "kernel_params": [0.5, 1.0, 2.0]}
TOKENS = {"mark": 1, "mincharnum": 1, "pad_value": "#"}


def trees(role, targets):
    votes = {"treeids": [0, 0, 0, 1], "nodeids": [1, 3, 4, 0], "ids": targets}
    votes["weights"] = [0.5, -1.0, 0.0, 2.0]
    return BRANCHES | {f"{role}_{name}": values for name, values in votes.items()}


def pairs(**more):
    sizes = {"vectors_per_class": [1, 1, 1], "coefficients": [1.0, -1.0] * 3, "rho": [0.1] * 3}
    return VECTORS | LABELS | sizes | more


# The operator, its inputs, and its attributes.
NODES = [
    (
        "TreeEnsembleRegressor",
        [ROWS],
        trees("target", [0, 1, 1, 0]) | {"n_targets": 2, "aggregate_function": "MAX"},
    ),
    (
        "TreeEnsembleRegressor",
        [np.tile(np.float64(ROWS), (12, 1))],
        trees("target", [0] * 4) | {"n_targets": 1},
    ),
    (
        "TreeEnsembleClassifier",
        [ROWS],
        trees("class", [0, 1, 2, 0]) | LABELS | {"post_transform": "SOFTMAX"},
    ),
    (
        "TreeEnsembleClassifier",
        [ROWS],
        trees("class", [0] * 4) | {"classlabels_int64s": [0, 1], "base_values": [0.5]},
    ),
    (
        "LinearRegressor",
        [ROWS],
        {"coefficients": [1.0] * 4, "intercepts": [1.0, 2.0], "targets": 2},
    ),
    ("LinearClassifier", [ROWS], LABELS | {"coefficients": [1.0] * 6, "intercepts": [0.0] * 3}),
    ("SVMClassifier", [ROWS], pairs(kernel_type="POLY")),
    ("SVMClassifier", [ROWS], pairs(kernel_type="RBF", prob_a=[-1.0] * 3, prob_b=[0.0] * 3)),
    ("SVMRegressor", [ROWS], VECTORS | {"n_supports": 3, "coefficients": [1.0] * 3, "rho": [0.0]}),
    ("Scaler", [ROWS], {"offset": [1.0, 2.0], "scale": [2.0, 3.0]}),
    ("Imputer", [ROWS], {"imputed_value_floats": [1.0, 2.0], "replaced_value_float": np.nan}),
    ("Normalizer", [ROWS], {"norm": "L2"}),
    ("OneHotEncoder", [ROWS], {"cats_int64s": [0, 3]}),
    ("CategoryMapper", [WORDS], {"cats_strings": ["b"], "cats_int64s": [4]}),
    ("LabelEncoder", [np.int64([0, 5])], {"classes_strings": ["a", "b"]}),
    ("FeatureVectorizer", [ROWS, ROWS], {"inputdimensions": [1, 3]}),
    ("ZipMap", [ROWS], {"classlabels_strings": ["a", "b"]}),
    ("CDist", [ROWS, ROWS], {"metric": "euclidean"}),
    ("Solve", [np.float32([[0, 1], [2, 3]]), ROWS.T], {"transposed": 1}),
    ("MurmurHash3", [WORDS], {"seed": 1}),
    ("Tokenizer", [WORDS], TOKENS | {"tokenexp": r"\w+"}),
    ("Tokenizer", [WORDS], TOKENS | {"separators": [" ", ","]}),
]
MAP_NODES = {
    "DictVectorizer": {"int64_vocabulary": [1, 0, 1]},
    "CastMap": {"cast_to": "TO_STRING", "map_form": "SPARSE", "max_map": 3},
}


def one_node(op, ports, defaults, attributes):
    domain = CONTRIB if op in ("CDist", "MurmurHash3", "Solve", "Tokenizer") else ML
    outputs = ["label", "y"] if op.endswith("Classifier") else ["y"]
    node = helper.make_node(op, [p.name for p in ports], outputs, domain=domain, **attributes)
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph([node], op, ports, results, defaults)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(domain, 1)]
    return helper.make_model(graph, opset_imports=opsets)


def ml_seeds():
    """Yields each name and model. Tensor inputs have their values as defaults."""
    for index, (op, inputs, attributes) in enumerate(NODES):
        defaults = [numpy_helper.from_array(x, f"x{i}") for i, x in enumerate(inputs)]
        ports = [helper.make_tensor_value_info(t.name, t.data_type, None) for t in defaults]
        yield f"ml_{index}_{op}", one_node(op, ports, defaults, attributes)
    number = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    port = helper.make_value_info("x", helper.make_map_type_proto(TensorProto.INT64, number))
    for op, attributes in MAP_NODES.items():
        yield f"ml_{op}", one_node(op, [port], [], attributes)
