"""The thresholds by which a model is chosen, each with its reason."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    """A *model error* is the part of a held-out error that is not the labels' noise.

    Attributes:
        tie: A cheaper candidate wins if it adds at most this share of the best one's model error.
            It is a size, and no significance test: on few samples no test can tell errors apart.
        luck: Or if it adds this many samples' share of the error, which is what the best of
            several useless candidates gains by chance.
        doubt: The more numbers a fit takes from noisy samples, the more its error varies by luck.
            For the root of that count, it is charged this many samples' share of the noise.
        class_tie: For classes, also if it gets this share of the samples more wrong.
        mistake_tie: Or, on few samples, this share of one mistake.
        shared_lead: For a chain's classes, how many more mistakes a shared operator may make. Edges
            help the others on the samples, and tie them to one length.
        far_tie: The factor on those ties, for a candidate with a thousandth of the unknowns.
        n_screened: With more than twice as many samples, each structure is first tried on these.
        screening_doubt: The factor on its error there: about five standard errors.
        n_machines: Classes are screened by least squares. So many structures get a margin machine.
        score_error: What a term's circuit may add to a class's score, whose margin is 1.
        ridge_tie: The share of the model error that a larger ridge may add. A larger ridge gives a
            smaller scale, and so fewer shots.
        scale_luck: Each doubling of the operator's norm must gain this many samples' share of the
            error, as it takes four times the shots.
        usual_norm: Doublings count from about this many times the labels' spread, which the
            operators of ordinary labels reach.
        spare_scale: A shallow circuit may have this many times its operator's scale. Past that,
            the shots cost more than a deeper circuit would.
        shrinking_gain: Whoever names the architecture wants its floor, so their operator is shrunk
            only if that lowers the held-out error by this share.
        circuit_share: A circuit is deep enough once it adds this share of the model error.
        floor_share: Or this share of a floor that its architecture cannot get below.
        bare_range: The bare output is taken only for labels that use this much of its range.
            Below that, an affine output needs far fewer shots.
        max_replicas: Four are tried only where the samples are twice the unknowns.
        max_wires: Of an automatic choice, unless one replica with its ancillas needs more.
        window_wires: Of a window, over all its replicas. Any operator on four takes about 60 CNOTs.
        max_span: Past it, a circuit for a general operator takes more than minutes to find.
        table_wires: On more, a table takes minutes to find, has hundreds of CNOTs, and still falls
            short of its operator.
        wide_table: So its error counts this many times over.
        paper_span: Up to it, exact labels get the paper's network and no structure.
        plenty: With this many samples for each unknown, a circuit is trained and checked on the
            samples alone. With fewer, it also needs states drawn between them.
        open_share: A circuit trained on the labels competes if the operator has fitted this share
            of the samples' freedom. Its shallowness may then stand in for the missing samples.
        useless_error: It also competes if the operator is hardly better than a constant.
        min_rival_samples: With fewer, a held-out fifth says nothing of such a circuit.
        rival_doubt: Such a circuit must win by this many standard errors, as it is the best of
            several on few held-out samples.
        min_recurrent_qubits: On shorter chains, an operator on the whole state has few unknowns.
        recurrent_error: A recurrent network competes only if the leader's error is above this.
        recurrent_share: Of a fit's budget, for its starts. On noise they are all wasted.
        parity_evidence: Where its starts would slow a fit down, the labels must first correlate
            with some parity by this many standard errors.
        requested_recurrent_flops: For all its starts, if the layout names it: up to half a minute.
        search_flops: The work of growing circuits on up to four qubits: a few seconds. It
            doubles with each further qubit, and grows with the samples past a thousand.
        max_search_flops: About half a minute.
    """

    tie: float = 0.2
    luck: float = 2.0
    doubt: float = 3.0
    class_tie: float = 0.01
    mistake_tie: float = 0.5
    shared_lead: float = 3.0
    far_tie: float = 1.5
    n_screened: int = 2000
    screening_doubt: float = 0.85
    n_machines: int = 3
    score_error: float = 0.15
    ridge_tie: float = 0.05
    scale_luck: float = 2.0
    usual_norm: float = 10.0
    spare_scale: float = 3.0
    shrinking_gain: float = 0.1
    circuit_share: float = 0.1
    floor_share: float = 1e-3
    bare_range: float = 0.5
    max_replicas: int = 4
    max_wires: int = 10
    window_wires: int = 4
    table_wires: int = 6
    wide_table: float = 3.0
    paper_span: int = 20
    max_span: int = 140
    plenty: float = 8.0
    open_share: float = 0.3
    useless_error: float = 0.9
    min_rival_samples: int = 50
    rival_doubt: float = 3.0
    min_recurrent_qubits: int = 5
    recurrent_error: float = 0.7
    recurrent_share: float = 0.01
    parity_evidence: float = 3.5
    requested_recurrent_flops: float = 4e11
    search_flops: float = 1e11
    max_search_flops: float = 1.2e12

    def exact_samples(self, n_unknowns: int) -> int:
        """Exact labels say no more in their millions than in this many."""
        return max(3 * n_unknowns, 2000)

    def budget(self, n_qubits: int, n_samples: int) -> float:
        size = 2 ** min(max(n_qubits - 4, 0), 20) * max(n_samples / 1000, 1)
        return float(min(self.search_flops * size, self.max_search_flops))


POLICY = Policy()
