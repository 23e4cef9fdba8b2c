# Keeps one stateless shell waiting, and starts the next when that has ended. A fork of this small process takes a
# fraction of the time of a fork of Node, and does not hold the supervisor up.
#
# Stdin has its settings, each ended by a NUL. Stdout is handed on to the shells. On descriptor 3 it writes the lines
# "started PID" and "ended WAIT_STATUS". It loads no modules, since those would be the image's.

my ($setsid_call, $niceness, $uid, $gid, $groups, $script, $program, $arguments, @variables) = do {
  local $/;
  split /\0/, <STDIN>;
};
%ENV = map { split /=/, $_, 2 } @variables;
# A root command that kills "perl" or "server" by name must not find it.
$0 = "forker";
open my $reports, ">&=", 3 or exit 1;

while (defined(my $pid = fork)) {
  become_shell() if $pid == 0;
  waitpid $pid, 0;
  syswrite $reports, "ended $?\n";
}

sub become_shell {
  syscall 0 + $setsid_call;
  syswrite $reports, "started $$\n";
  close $reports;
  open STDIN, "<", $script or exit 1;
  setpriority 0, 0, $niceness;
  $) = $groups ? "$gid $groups" : $gid;
  $( = $gid;
  ($<, $>) = ($uid, $uid);
  exit 1 unless $< == $uid && $> == $uid && $( == $gid && $) == $gid;
  exec {$program} split / /, $arguments;
  exit 1;
}
