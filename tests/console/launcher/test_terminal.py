from console.core.terminal import RichTerminal


def test_json_lines_are_passed_on_as_they_are(capsys):
    line = '{"message": "%s"}' % ("long " * 100)
    terminal = RichTerminal(json_lines=True)

    terminal.relay("web", line)
    terminal.relay("redis", "Plain")

    assert capsys.readouterr().out.splitlines() == [line, "redis   | Plain"]
