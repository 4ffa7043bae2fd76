"""What is learned from: generators of pure and mixed states."""

from qexpress.states.dmrg import MPSPhaseData, cluster_ising_mps
from qexpress.states.ensembles import haar, mixed, product, real
from qexpress.states.equilibrium import ground_states, thermal
from qexpress.states.families import Family, cluster_ising, ising, xxz
from qexpress.states.pairing import pairs
from qexpress.states.phases import PhaseData, cluster_ising_data, cluster_ising_phase
from qexpress.states.snapshots import shadows

__all__ = [
    "Family",
    "MPSPhaseData",
    "PhaseData",
    "cluster_ising",
    "cluster_ising_data",
    "cluster_ising_mps",
    "cluster_ising_phase",
    "ground_states",
    "haar",
    "ising",
    "mixed",
    "pairs",
    "product",
    "real",
    "shadows",
    "thermal",
    "xxz",
]
