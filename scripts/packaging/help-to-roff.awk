# Turns one --help page into a part of the man page. `command` is empty for the overview.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "\\(ga", text)
    gsub(/[|]/, "|\\:", text) # a long list of choices may break
    return "\\&" text
}

function enter(next_part) {
    if (part == "examples")
        print ".EE"
    part = next_part
}

function heading(text) {
    print (command == "" ? ".SH " toupper(text) : ".SS " text)
}

/^[Uu]sage: / {
    print ".SH " (command == "" ? "SYNOPSIS" : "ROWSORT " toupper(command))
    print "\\fB" escaped(substr($0, 8)) "\\fR"
    print (command == "" ? ".SH DESCRIPTION" : ".PP")
    next
}
/^$/ { next }
/^Exit status: / {
    if (part == "examples" && command != "") # these pages only repeat the overview's
        skipping = 1
    enter("text")
    if (!skipping)
        heading("Exit status")
    sub(/^Exit status: /, "")
}
skipping { next }
/^Examples?:/ {
    heading("Examples")
    enter("examples")
    print ".EX"
    sub(/^Examples?:/, "")
    if ($0 == "")
        next
}
/^[A-Z][a-z ]*:$/ {
    enter("text")
    heading(substr($0, 1, length($0) - 1))
    next
}
/^  [^ ]/ && part != "examples" {
    # A name, then its meaning after two spaces, or after one where the name fills its column.
    enter("list")
    $0 = substr($0, 3)
    if (!match($0, /^(-., )?[-a-z]+( [^ ]+)?/))
        match($0, /^[^ ]+/)
    print ".TP\n\\fB" escaped(substr($0, 1, RLENGTH)) "\\fR"
    $0 = substr($0, RLENGTH + 1)
}
/^[^ ]/ && part == "list" {
    enter("text")
    print ".PP"
}
{
    sub(/^ +/, "")
    if ($0 != "")
        print escaped($0)
}
END { enter("") }
