from tests.experiments.report.helpers import build_report, write_run


def test_sample_table_escapes_markup(tmp_path):
    write_run(tmp_path / "tlm", "tlm", 3, words=["|", "$x$", "<b>", "```", "*a*", "[a](b)", "&amp;"])
    report = build_report(tmp_path)
    assert r"| \| \$x\$ &lt;b&gt; \`\`\` \*a\* \[a\](b) &amp;amp; |" in report
    assert all(line.startswith("    ") for line in report.split("\n") if "<b>" in line)  # only in code blocks
