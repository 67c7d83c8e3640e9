"""Model-local functions, which the importer inlines."""

import numpy as np
from modelkit import parse, random
from nodekit import Model

X = {"x": random(2, 3, 4)}


def function(text, opset=21, overload=""):
    imports = f'opset_import: ["" : {opset}, "local" : 1]'
    return f'<domain: "local", overload: "{overload}", {imports}> {text}\n'


def calling(nodes, *functions, outputs="float[] y"):
    return parse(f"g (float[2,3,4] x) => ({outputs}) {{ {nodes} }}" + "".join(functions))


def test_attributes_pass_through_nested_calls_with_defaults():
    leak = function("Leak <slope> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }")
    outer = function("""Outer <a, shift: float = 2.0> (x) => (y) {
        t = local.Leak <slope: float = @a> (x)
        k = Constant <value_float: float = @shift> ()
        y = Sub (t, k)
    }""")
    nodes = "t = local.Outer <a = 0.5> (x) y = local.Outer <shift = 1.0> (t)"
    first = np.where(X["x"] < 0, X["x"] / 2, X["x"]) - 2
    expected = np.where(first < 0, first * np.float32(0.01), first) - 1
    Model(calling(nodes, leak, outer), X).gives(expected, tolerance=1e-6)


def test_inputs_and_outputs_may_be_left_out():
    clip = function("""Bound (x, low, high) => (negated, y) {
        negated = Neg (x)
        y = Clip (x, low, high)
    }""")
    nodes = """k = Constant <value_float = 0.25> ()
        "", y = local.Bound (x, "", k)
        n, z = local.Bound (x, k)"""
    model = calling(nodes, clip, outputs="float[] y, float[] z")
    Model(model, X).gives(np.minimum(X["x"], 0.25), np.maximum(X["x"], 0.25))


def test_functions_and_subgraphs_nest_both_ways():
    twice = function("Twice (x) => (y) { y = Add (x, x) }")
    repeat = function("""Repeat <n> (x) => (y) {
        n = Constant <value_int: int = @n> ()
        y = Loop (n, "", x) <body = b (int64 i, bool c, float[] v) => (bool more, float[] w) {
            more = Identity (c)
            d = local.Twice (x)
            w = Add (v, d)
        }>
    }""")
    Model(calling("y = local.Repeat <n = 3> (x)", twice, repeat), X).matches_onnxruntime(
        tolerance=0
    )


def test_a_function_has_its_own_opset_and_overloads():
    old = function("F (x) => (y) { y = Unsqueeze <axes = [0]> (x) }", opset=11, overload="old")
    new = function("F (x) => (y) { a = Constant <value_ints = [1]> () y = Unsqueeze (x, a) }")
    model = calling("t = local.F:old (x) y = local.F (t)", old, new)
    Model(model, X).gives(X["x"][None, None])


def test_a_body_does_not_see_its_callers_names():
    model = calling("y = local.F (x)", function("F (a) => (b) { b = Add (a, x) }"))
    Model(model, X).fails('"x" is not an input')


def test_an_error_names_the_call():
    f = function("F (a) => (b) { [product] b = MatMul (a, a) }")
    Model(calling("[block] y = local.F (x)", f), X).fails('node "block/product"')


def test_recursion_is_refused():
    f = function("F (x) => (y) { y = local.G (x) }")
    g = function("G (x) => (y) { y = local.F (x) }")
    Model(calling("y = local.F (x)", f, g), X).fails("recursive")


def chain(depth, body):
    links = [function(f"F{i} (x) => (y) {{ {body.format(i + 1)} }}") for i in range(depth)]
    return calling("y = local.F0 (x)", *links, function(f"F{depth} (x) => (y) {{ y = Neg (x) }}"))


def test_nesting_and_expansion_are_limited():
    Model(chain(40, "y = local.F{} (x)"), X).gives(-X["x"])
    Model(chain(60, "y = local.F{} (x)"), X).fails("nested past the limit")
    doubling = chain(40, "t = local.F{0} (x) y = local.F{0} (t)")
    for f in doubling.functions:
        f.doc_string = "reaches the limit sooner " * 1000
    Model(doubling, X).fails("expand past the limit")
