"""Learn an operator from samples, and know its error on new states. No circuit is involved."""
