"""Writes docs/commands.md from the commands themselves: `make reference`."""

import inspect
from collections import Counter

import click

from moodwire.cli.main import main
from moodwire.cli.notify import notify_options
from moodwire.cli.page import page_options
from moodwire.cli.reading import reading_options
from moodwire.cli.servers import kafka_options

OPENING = """# Commands

This page lists every command and option. It is made from the commands themselves by `make reference`, so
`moodwire COMMAND --help` says the same.

Every option is also a variable: `--kafka-topic` is `MOODWIRE_KAFKA_TOPIC`. To give several topics that way,
put one on each line of `MOODWIRE_TOPIC`.
"""
# Options that commands take as a set, by the decorator that adds them.
SETS = {
    "Reading files": reading_options,
    "Serving the page": page_options(trusts_loopback=False),
    "Notifying": notify_options,
    "Reaching Kafka": kafka_options(default=None),
}
COMMON = "Common options"
# An option that fewer commands have is described under each of them.
COMMON_FROM_COMMANDS = 3


def rows(command):
    """A row of a table for each of the command's options, by its flag."""
    context = click.Context(command)
    options = (each for each in command.params if isinstance(each, click.Option) and not each.hidden)
    return {option.opts[0]: row(option, context) for option in options}


def row(option, context):
    usage = option.get_help_record(context)[0].replace("INTEGER RANGE", "N").replace("FLOAT RANGE", "N")
    meaning = (option.help or "").replace("*", r"\*")
    if option.required:
        meaning += " Required."
    elif (default := option.get_help_extra(context).get("default")) not in (None, '""'):
        meaning += f" Default: `{default}`."
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{usage}`", meaning.strip())) + " |\n"


def table(lines):
    return "| option | meaning |\n|---|---|\n" + "".join(lines)


def link(text, heading):
    return f"[{text}](#{heading.lower().replace(' ', '-')})"


def reference():
    sets = {title: rows(click.command()(add_options(lambda: None))) for title, add_options in SETS.items()}
    del sets["Reaching Kafka"]["--kafka"]  # Its default differs between commands.
    taken_sets, other_rows = {}, {}
    for name, command in main.commands.items():
        own = rows(command)
        taken_sets[name] = [title for title, members in sets.items() if members.items() <= own.items()]
        in_sets = {flag for title in taken_sets[name] for flag in sets[title]}
        other_rows[name] = {flag: line for flag, line in own.items() if flag not in in_sets}
    uses = Counter(line for lines in other_rows.values() for line in lines.values())
    common = [line for line, count in uses.items() if count >= COMMON_FROM_COMMANDS]

    parts = [OPENING]
    for name, command in main.commands.items():
        usage = " ".join(filter(None, command.collect_usage_pieces(click.Context(command))))
        parts += [f"## {name}\n", f"`moodwire {name} {usage}`\n", inspect.cleandoc(command.help) + "\n"]
        if own := [line for line in other_rows[name].values() if line not in common]:
            parts.append(table(own))
        shared = [
            *(link(title[0].lower() + title[1:], title) for title in taken_sets[name]),
            *(link(f"`{flag}`", COMMON) for flag, line in other_rows[name].items() if line in common),
        ]
        if shared:
            parts.append(f"Shared options: {', '.join(shared)}.\n")
    for title, lines in {COMMON: common, **{title: each.values() for title, each in sets.items()}}.items():
        parts += [f"## {title}\n", table(lines)]
    return "\n".join(parts)


if __name__ == "__main__":
    print(reference(), end="")
