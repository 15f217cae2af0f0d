from tickmind.tables import format_table


def test_columns_line_up_with_wide_characters_and_no_text_commands_the_terminal():
    table = format_table(["name", "n"], [["店主", "1"], ["a\x1b[2J", "200"]], right=[1])
    assert table.splitlines() == ["name     n", "-----  ---", "店主     1", "a [2J  200"]
