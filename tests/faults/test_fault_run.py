from support.faults import run_faults


def test_counts_survive_every_fault(tmp_path):
    result = run_faults(tmp_path, seed=1, rounds=1, posts_a_file=2000, silence_s=17)
    assert result["counted"] >= 36_000
    assert result["dropped"]["duplicate"] >= 2000
