import json

from tests.experiments.report.helpers import build_report, write_run


def test_particle_tables_separate_vocabularies(tmp_path):
    for name, unknown_count in ("a", 1000), ("b", 20):
        metrics = write_run(tmp_path / name, "tlm", 4, unknown_count=unknown_count)
        (tmp_path / name / "particles-3.json").write_text(json.dumps(metrics | {"particles": 3, "perplexity": 9}))
    build_report(tmp_path)
    assert (tmp_path / "tables/particles.csv").read_text() == "particles,3,% unknown,left out\nb,9.0,1.0,0\n"
    assert (tmp_path / "tables/particles-2.csv").read_text() == "particles,3,% unknown,left out\na,9.0,50.0,0\n"
