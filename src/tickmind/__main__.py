from tickmind.cli import main

main(prog_name="tickmind")
