"""A model that is loaded from bytes has its weights wherever they happen to lie."""

import numpy as np
import pytest
from nodekit import AUTO, Model, Node


@pytest.mark.parametrize("shift", range(4))
def test_folding_reads_a_constant_at_any_address(shift):
    x = np.arange(300, dtype=np.float32)
    model = Node("Neg", x, constants=[0]).model()
    model.producer_name = "p" * (1 + shift)
    Model(model, {}).gives(-x, on=AUTO)
