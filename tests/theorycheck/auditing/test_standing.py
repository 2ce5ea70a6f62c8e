import theorycheck as tc
from theorycheck.auditing.checks.correlations import CanonicalLaws
from theorycheck.auditing.standing import Basis, standings


def test_the_audit_reads_a_users_conditions_and_distances():
    def conditional(name, holds):
        return tc.Bound(name, tc.bounds.BOUNDS["pinsker"], conditions=[tc.Condition(name, holds)])

    joint = tc.JointGaussian.from_correlations([0.5])
    bounds = [
        conditional("weak", lambda law: law.kl < 1),
        conditional("faint", lambda law: law.kl < 0.01),
        tc.Bound(
            "assumed", lambda law: 2 * law.wasserstein1, conditions=[lambda law: law.lipschitz <= 2]
        ),
        tc.Bound("false", lambda law: 0.9 * law.lipschitz * law.wasserstein1),
        tc.bounds.DISTANCES["wasserstein"],
    ]
    found = standings(
        bounds, Basis("z", CanonicalLaws(joint, joint, joint, 0.5, 1), set()), None, None
    )
    assert (found["weak"].standing, found["weak"].conditions[-1]) == ("conditional", "weak")
    assert found["faint"].reason == "failed: faint"
    assert (found["assumed"].standing, found["assumed"].value) == (
        "conditional",
        2 * joint.wasserstein1,
    )
    assert found["false"].reason.startswith("is refuted")
    assert "needs law.lipschitz" in found["wasserstein"].reason
