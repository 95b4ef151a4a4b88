import time

from tqdm import tqdm

from acan_data.system import progress


def test_a_log_gets_a_few_whole_lines_whatever_else_is_printed(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0.2)
    started = time.time()
    for _ in progress.progress("Working", "clip", range(50)):
        time.sleep(0.01)
        with tqdm.external_write_mode():
            print("a result")
    *lines, rest = capsys.readouterr().err.split("\n")
    assert 1 <= len(lines) <= 2 * (time.time() - started) / 0.2
    assert all(line.startswith("Working: ") and line.endswith(" of 50") for line in lines)
    assert not rest
