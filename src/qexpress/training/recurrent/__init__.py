"""Contract and train a recurrent network, without unrolling it."""
