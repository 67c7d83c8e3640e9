"""One or more uses of every operator, at its usual types and sizes."""

from bench.operators import axes, contrib, elementwise, layers, movement, pictures, values
from bench.operators.use import Use

_SUBJECTS = (elementwise, axes, movement, pictures, layers, contrib, values)
USES: dict[str, Use] = {use.name: use for subject in _SUBJECTS for use in subject.uses()}
