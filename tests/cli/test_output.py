import os
import subprocess
import sys

from tickmind.cli.output import print_rows

ROWS = "from tickmind.cli.output import print_rows; print_rows(['name'], [['Zo\\xeb']])"


def test_csv_has_the_mark_that_excel_needs_in_a_file_and_none_in_a_pipe(tmp_path):
    with (tmp_path / "out.csv").open("wb") as file:
        subprocess.run([sys.executable, "-c", ROWS], stdout=file, check=True)
    assert (tmp_path / "out.csv").read_bytes() == "name\nZoë\n".encode("utf-8-sig")
    assert subprocess.check_output([sys.executable, "-c", ROWS]) == "name\nZoë\n".encode()


def test_commands_write_utf8_to_a_pipe_whatever_the_code_page():
    command = sys.executable, "-m", "tickmind", "models", "remove", "店主"
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "no such build of 店主" in result.stderr.decode()


def test_carriage_return_in_a_text_begins_no_new_row(capsysbinary):
    print_rows(["said"], [["hello\r=SUM(A1)"], [" =SUM(A1)"]])
    assert capsysbinary.readouterr().out == b'said\n"hello\r=SUM(A1)"\n\' =SUM(A1)\n'
