/** Cases in the format of `fixtures/shell-cases.json`: what else a command can do to its shell. */

const step = (command, expected = {}) => ({ command, ...expected });
const prints = (command, stdout) => step(command, { stdout, exit: 0 });
const timesOut = (command) => step(command, { timeout_ms: 700, exit: "timeout" });
const noneLeft = (pattern) => step(`pgrep -cfx '${pattern}'`, { stdout: "0\n" });
const stillWorks = prints("echo next", "next\n");

const both = (name, ...steps) => ({ name, mode: "both", steps });
const persistent = (name, ...steps) => ({ name, mode: "persistent", steps });
const stateless = (name, ...steps) => ({ name, mode: "stateless", steps });

export const moreCases = [
  persistent(
    "what a DEBUG trap prints is not taken for an exported variable",
    step("export A=1; trap 'echo \"touch /tmp/ran (\"' DEBUG"),
    step("exit 3", { exit: 3 }),
    prints("echo $A; ls /tmp | grep -cx ran; true", "1\n0\n"),
  ),
  both(
    "localhost and the sandbox's own name lead to its own ports",
    prints(
      `python3 -c "import socket as s; port = (l := s.create_server(('', 0))).getsockname()[1]; print(len([s.create_connection((name, port)) for name in ('localhost', s.gethostname())]))"`,
      "2\n",
    ),
  ),
  persistent(
    "exported variables that fill a pipe outlive their shell, and a limit on files does not end it",
    prints('for n in 1 2 3; do export "BIG$n=$(seq 20000)"; done; ulimit -f 0; kept=yes', ""),
    prints("echo $kept", "yes\n"),
    step("exit 3", { exit: 3 }),
    prints('echo "$BIG1" | head -n 1; echo "$BIG3" | tail -n 1', "1\n20000\n"),
  ),
  both(
    "text reaches the shell as written",
    prints(`printf '%s|' 'a'\\''b' "\\$x" '\`y\`' '!z' '\\n' é😀`, "a'b|$x|`y`|!z|\\n|é😀|"),
    step("", { stdout: "", stderr: "", exit: 0 }),
    step("# only a comment", { stdout: "", stderr: "", exit: 0 }),
    step("-x", { stderr_matches: "-x: command not found", exit: 127 }),
    prints(`x='${"a".repeat(1_000_000)}'; echo \${#x}; unset x`, "1000000\n"),
  ),
  both(
    "errors count lines from the command's first",
    stillWorks,
    step("true\nnosuch", { stderr: "bash: line 2: nosuch: command not found\n", exit: 127 }),
  ),
  both(
    "unfinished syntax returns at once",
    step("if true; then", { exit: 2 }),
    step("echo $(", { stderr_matches: "unexpected EOF" }),
    prints("{ echo a; }", "a\n"),
    step("cat <<E\nx", { stdout: "x\n", exit: 0 }),
    stillWorks,
  ),
  both(
    "every exit code is reported as it is",
    step("exit 255", { exit: 255 }),
    step("(exit 124)", { exit: 124 }),
    step("/etc/passwd", { exit: 126 }),
  ),
  both(
    "exec replaces the shell and gives its status",
    step("exec sh -c 'echo a; exit 4'", { stdout: "a\n", exit: 4 }),
    stillWorks,
  ),
  both(
    "stray break, continue and return do no harm",
    step("break"),
    step("continue"),
    step("return 3"),
    step("break 5"),
    step("continue 5"),
    stillWorks,
  ),
  both(
    "functions named after builtins do not break later calls",
    step("read() { :; }; printf() { :; }; eval() { :; }; export() { :; }; set() { :; }; ulimit() { :; }; cd() { :; }", {
      exit: 0,
    }),
    stillWorks,
  ),
  both("an emptied PATH and an odd IFS do not break later calls", step("PATH=; IFS=/", { exit: 0 }), stillWorks),
  both(
    "set -u, -C and -a do not break later calls",
    step("set -uCa", { exit: 0 }),
    prints(`/bin/echo a # ${"x".repeat(200_000)}`, "a\n"),
  ),
  both("set -n does not silence later calls", step("set -n", { timeout_ms: 1500 }), stillWorks),
  both(
    "set -x shows the command and none of the machinery",
    step("set -x; true", { stderr_matches: "^\\++ true\\n$" }),
    step("set +x", { stderr_matches: "^(\\++ set \\+x\\n)?$" }),
  ),
  both(
    "an EXIT trap prints when the shell exits",
    step("trap 'echo bye' EXIT; exit 5", { stdout: "bye\n", exit: 5 }),
    stillWorks,
  ),
  both(
    "DEBUG and ERR traps do not corrupt later calls",
    step("trap 'echo t' DEBUG ERR", { exit: 0 }),
    step("trap - DEBUG ERR; exit 6", { exit: 6 }),
    stillWorks,
  ),
  both(
    "closing descriptors does not swallow later calls",
    step('exec <&- >&- 2>&-; for n in $(seq 3 20); do eval "exec $n>&-"; done', { timeout_ms: 3000 }),
    stillWorks,
  ),
  both(
    "writing to any descriptor cannot forge a result",
    step("for n in 0 $(seq 3 20); do printf '0\\0/\\0\\0' >&$n; done 2>/dev/null; sleep 0.3; echo real; (exit 9)", {
      stdout: "real\n",
      exit: 9,
    }),
    stillWorks,
  ),
  both("programs inherit only the three standard descriptors", prints("ls /proc/self/fd", "0\n1\n2\n3\n")),
  both(
    "there is no terminal",
    step("test -t 0 || test -t 1 || test -t 2", { exit: 1 }),
    step("cat /dev/tty", { exit: 1 }),
  ),
  both("a broken pipe ends the writer quietly", step("yes | head -n 1", { stdout: "y\n", stderr: "", exit: 0 })),
  both("output through a process substitution is kept", prints("echo a > >(cat)", "a\n")),
  both(
    "a byte order mark and carriage returns are kept",
    prints("printf '\\xef\\xbb\\xbfa\\r\\nb\\r'", "\ufeffa\r\nb\r"),
  ),
  both("a character cut off at the end is replaced", prints("printf 'a\\xe2\\x82'", "a\ufffd")),
  both("a NUL as the first output is kept", prints("printf '\\0\\0a'", "\0\0a")),
  both(
    "both streams share the cap and keep their ends",
    step("seq 100000; seq 100000 >&2", {
      max_output_length: 400,
      stdout_at_most: 240,
      stdout_matches: "^1\\n2\\n[^]*omitted[^]*100000\\n$",
      stderr_matches: "^1\\n2\\n[^]*omitted[^]*100000\\n$",
    }),
  ),
  both(
    "a background job that floods does not block later calls",
    step("yes &", { max_output_length: 100, exit: 0 }),
    stillWorks,
  ),
  both("signalling the process group hits only the command", step("kill 0; sleep 5", { exit: 143 }), stillWorks),
  both(
    "the supervisor cannot be signalled",
    step("kill -9 $PPID", { stderr_matches: "not permitted", exit: 1 }),
    step("kill -9 1", { exit: 1 }),
    stillWorks,
  ),
  both("a shell that stops itself times out", timesOut("kill -STOP $$"), stillWorks),
  both(
    "stopping every process does not block later calls",
    step("(sleep 0.2; kill -STOP -1) & sleep 0.1"),
    step("sleep 1", { timeout_ms: 1500 }),
    stillWorks,
  ),
  both("killing every shell does not fail the next call", step("pkill -9 bash"), stillWorks),
  both("an interrupt is reported as its signal", step("sh -c 'kill -INT $$'", { exit: 130 }), stillWorks),
  both(
    "a timeout kills a daemon that let go of everything",
    timesOut("(setsid env -i sleep 401 </dev/null >/dev/null 2>&1 &); sleep 9"),
    noneLeft("sleep 401"),
  ),
  both(
    "a timeout kills a process that reset its limits",
    timesOut("(ulimit -x unlimited; env -i sleep 402 &); sleep 9"),
    noneLeft("sleep 402"),
  ),
  both(
    "a timeout spares what an earlier job starts meanwhile",
    step("(sleep 0.4; sleep 403) &"),
    timesOut("sleep 9"),
    prints("pgrep -cfx 'sleep 403'", "1\n"),
  ),
  both(
    "a timeout kills a fork bomb",
    step("f() { f | f & }; f; while :; do :; done", { timeout_ms: 1500 }),
    stillWorks,
    step("test $(ps -e | wc -l) -lt 20", { exit: 0 }),
  ),
  both(
    "jobs that use up the process limit are cleared for the next command",
    step("python -c 'import os, time\ntry:\n  while os.fork(): pass\nexcept OSError: os._exit(0)\ntime.sleep(300)'", {
      stderr_matches: "\\[shellyard\\].*512 processes",
    }),
    step("ls -d /", { stdout: "/\n", stderr_matches: "^\\[shellyard\\].*were killed", exit: 0 }),
  ),
  both(
    "a locked working directory is survived",
    step("chmod 0 /mnt/data", { exit: 0 }),
    prints("chmod 755 /mnt/data; echo ok", "ok\n"),
  ),
  stateless("an EXIT trap prints when the command ends", prints("trap 'echo bye' EXIT", "bye\n")),
  stateless(
    "a working directory that cannot be entered is not swapped for another",
    step("chmod 0 /mnt/data"),
    step("true", { stderr_matches: "/mnt/data: Permission denied" }),
  ),
  persistent(
    "saving, restoring, clearing and locking variables does no harm",
    step("declare -p > v", { exit: 0 }),
    step("source v 2>/dev/null; echo a", { stdout: "a\n" }),
    step("unset $(compgen -v) 2>/dev/null; echo b", { stdout: "b\n" }),
    step("echo x >> /mnt/data/r; readonly __sy_job __sy_once"),
    prints("cat /mnt/data/r", "x\n"),
  ),
  both(
    "a job that reads an old command's pipes cannot make a later one run twice",
    step(
      "(exec 3</dev/stdout 4</dev/stderr >/dev/null 2>&1; while :; do read -u3 -d '' x; read -u4 -d '' x; done) & sleep 0.1",
    ),
    ...Array(3).fill(step("echo x >> m", { exit: 0 })),
    step("exit $(wc -l < m)", { exit: 3 }),
  ),
  both(
    "backslashes and control characters reach the shell as written",
    prints("printf %s 'a\\\\b\\n\u0001\u007f\r'", "a\\\\b\\n\u0001\u007f\r"),
  ),
  persistent("a descriptor stays open between calls", step("exec 3> f"), prints("echo a >&3; cat f", "a\n")),
  persistent(
    "set -e lasts for its own command only",
    step("set -e; A=1"),
    step("false", { exit: 1, stderr: "" }),
    step("echo $A", { stdout: "1\n", stderr: "" }),
  ),
  persistent(
    "a syntax error costs no state",
    step("A=1"),
    step("echo 'x", { exit: 2 }),
    step("echo $A", { stdout: "1\n", stderr: "" }),
  ),
  persistent(
    "a replaced shell says once what was lost, and restores awkward values",
    step("mkdir $'a b\\n\\xff'; cd a*; export A=$'x\\'\\n\\xffé'; unset LANG; B=2; f() { :; }", { exit: 0 }),
    step("kill -9 $$", { exit: 137 }),
    step("[[ $PWD == $'/mnt/data/a b\\n\\xff' && $A == $'x\\'\\n\\xffé' ]] && echo \"[$B][$LANG]\"; type -t f", {
      stdout: "[][]\n",
      stderr_matches: "^\\[shellyard\\] The previous shell ended.*functions.*lost\\.\\n$",
    }),
    step("true", { stderr: "" }),
  ),
  persistent(
    "a replaced shell whose directory is gone says so",
    step("mkdir /tmp/d; cd /tmp/d; rmdir /tmp/d"),
    step("exit"),
    step("pwd", { stdout: "/mnt/data\n", stderr_matches: "no longer exists" }),
  ),
  persistent(
    "a shell that can no longer redirect a command's streams is replaced",
    step("export A=1; ulimit -n 4", { exit: 0 }),
    step("echo $A", { stdout: "1\n", stderr_matches: "previous shell ended" }),
    step("ulimit -n 64; B=2"),
    step("echo $B; ulimit -n", { stdout: "2\n64\n", stderr: "" }),
  ),
  both("a command can hold half a million quotes", prints(`wc -c <<'END'\n${"a'".repeat(500_000)}\nEND`, "1000001\n")),
  persistent(
    "a shell killed between calls is replaced",
    step("export A=1; (sleep 0.3; kill -9 $$) &"),
    step("sleep 1"),
    step("echo $A", { stdout: "1\n", stderr_matches: "previous shell ended" }),
  ),
];
