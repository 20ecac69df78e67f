"""Writes docs/commands.md from the commands themselves: `make reference`."""

import inspect
from collections import defaultdict

import click

from moodwire.cli.main import main

OPENING = """# Commands

This page is made from the commands themselves, by `make reference`. `moodwire COMMAND --help` says the same.

Every option is also a variable: `--kafka-topic` is `MOODWIRE_KAFKA_TOPIC`.
Options that several commands share are described once, [at the end](#shared-options).
"""
TABLE = "| option | meaning | default |\n|---|---|---|\n"


def row(option, context):
    usage = option.get_help_record(context)[0]
    default = option.get_help_extra(context).get("default", "")
    cells = (f"`{usage}`", option.help or "", default and f"`{default}`")
    return (
        "| "
        + " | ".join(
            " ".join(cell.split()).replace("|", r"\|").replace("*", r"\*" if "`" not in cell else "*")
            for cell in cells
        )
        + " |\n"
    )


def reference():
    rows, users = {}, defaultdict(list)
    for name, command in main.commands.items():
        context = click.Context(command, info_name=name)
        options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
        rows[name] = {row(option, context): option.opts[0] for option in options}
        for line in rows[name]:
            users[line].append(name)

    parts = [OPENING]
    for name, command in main.commands.items():
        usage = " ".join(command.collect_usage_pieces(click.Context(command)))
        own = [line for line in rows[name] if len(users[line]) == 1]
        shared = [f"`{flag}`" for line, flag in rows[name].items() if line not in own]
        parts += [f"## {name}\n", f"`moodwire {name} {usage}`\n", inspect.cleandoc(command.help) + "\n"]
        parts += [TABLE + "".join(own)] if own else []
        parts += [f"Shared options: {', '.join(shared)}.\n"] if shared else []

    groups = defaultdict(list)
    for line, names in users.items():
        if len(names) > 1:
            groups[", ".join(f"`{name}`" for name in names)].append(line)
    parts.append("## Shared options\n")
    parts += [f"For {names}:\n\n{TABLE}{''.join(lines)}" for names, lines in groups.items()]
    return "\n".join(parts)


if __name__ == "__main__":
    print(reference(), end="")
