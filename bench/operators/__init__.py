"""One or more uses of every operator, at its usual types and sizes."""

from bench.operators import axes, contrib, elementwise, layers, movement, pictures, values
from bench.operators.use import Use

SUBJECTS = (elementwise, axes, movement, pictures, layers, contrib, values)
USES: dict[str, Use] = {use.name: use for subject in SUBJECTS for use in subject.uses()}
