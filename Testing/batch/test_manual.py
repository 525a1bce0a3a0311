import shlex
from pathlib import Path

from batch.cohorts import examples, table, write_child
from click.testing import CliRunner

from anatomykit.cli import main


def test_the_manuals_commands_and_script_run(study, monkeypatch, capsys):
    monkeypatch.chdir(study)
    Path("cohort.csv").write_text(*examples("csv"))
    Path("scans", "damaged.dcm").unlink()
    for line in examples("sh")[0].splitlines():
        result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:])
        assert result.exit_code == 0, result.output
    assert f"child3,{study / 'scans' / 'child3.dcm'}" in result.output
    exec(examples("python")[0], {})
    rows = table(study / "out")
    assert f"child3 done {rows['child3']['left_function_percent']}" in capsys.readouterr().out
    assert sorted(row["reviewed"] for row in rows.values()) == ["no", "no", "yes"]


def test_the_kidney_pages_script_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_child(tmp_path / "scan.dcm", 2)
    exec(*examples("python", "kidneylesion.md"), {})
    assert "Uptake defect" in capsys.readouterr().out and Path("result", "report.html").exists()
