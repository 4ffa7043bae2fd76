from . import states as states
from . import targets as targets
