"""Plain linear algebra on qubits. Qubit 0 is the most significant bit."""
