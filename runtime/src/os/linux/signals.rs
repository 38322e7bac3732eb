//! Signal masks, and passing signals on to a child process.

use libc::c_int;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

/// The signals that an instruction raises on its own thread. If one is blocked, the kernel kills the process without
/// calling the application's crash handler.
const SYNCHRONOUS: [c_int; 6] = [libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV, libc::SIGSYS, libc::SIGTRAP];
/// The signals that stop and resume a job. A shell must see its own child obey them.
const JOB_CONTROL: [c_int; 4] = [libc::SIGCONT, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];
/// The signals that a terminal sends to every process of its foreground job.
const FROM_TERMINAL: [c_int; 3] = [libc::SIGINT, libc::SIGQUIT, libc::SIGWINCH];

/// While this lives, its thread blocks the asynchronous signals.
pub(super) struct BlockedSignals {
    blocked: libc::sigset_t,
    previous: libc::sigset_t,
}

impl BlockedSignals {
    pub fn all_but(exceptions: &[c_int]) -> Self {
        let [mut blocked, mut previous] = [MaybeUninit::zeroed(); 2];
        // SAFETY: both pointers are to signal sets, which are plain bits.
        unsafe {
            libc::sigfillset(blocked.as_mut_ptr());
            SYNCHRONOUS.iter().chain(exceptions).for_each(|&signal| _ = libc::sigdelset(blocked.as_mut_ptr(), signal));
            libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), previous.as_mut_ptr());
            Self { blocked: blocked.assume_init(), previous: previous.assume_init() }
        }
    }

    /// Takes a blocked signal, if one comes in time.
    fn take(&self, timeout: Duration) -> Option<libc::siginfo_t> {
        let timeout = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
        let mut info = MaybeUninit::zeroed();
        // SAFETY: the pointers are valid, and zeros are a valid `siginfo_t`.
        unsafe { (libc::sigtimedwait(&self.blocked, info.as_mut_ptr(), &timeout) > 0).then(|| info.assume_init()) }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        set_mask(&self.previous);
    }
}

fn set_mask(mask: &libc::sigset_t) {
    // SAFETY: the set is valid, and the old mask is not asked for.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, std::ptr::null_mut()) };
}

/// A child process that gets the signals sent to this one, as if it had replaced it. This process must have one thread.
pub struct ChildProgram {
    child: Child,
    signals: BlockedSignals,
}

impl ChildProgram {
    /// Starts the child.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        // Signals are blocked and not handled, so that the child inherits which ones are ignored, as under `nohup`.
        let signals = BlockedSignals::all_but(&JOB_CONTROL);
        let mask = signals.previous;
        // SAFETY: the closure makes two system calls, which is safe between `fork` and `exec`.
        unsafe {
            command.pre_exec(move || {
                set_mask(&mask);
                // SIGKILL cannot be caught and relayed, so have the kernel kill the child when this process dies.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
                Ok(())
            })
        };
        Ok(Self { child: command.spawn()?, signals })
    }

    /// Waits for a signal for at most `timeout`, and gives the child's status if it has ended.
    pub fn wait_timeout(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        let signal = self.signals.take(timeout);
        let status = self.child.try_wait()?;
        if let (None, Some(libc::siginfo_t { si_signo, si_code, .. })) = (status, signal) {
            let has_reached_child = si_code == libc::SI_KERNEL && FROM_TERMINAL.contains(&si_signo);
            if !has_reached_child && ![libc::SIGCHLD, libc::SIGPIPE].contains(&si_signo) {
                // SAFETY: the child has not been reaped, so its id is still its own.
                unsafe { libc::kill(self.child.id().cast_signed(), si_signo) };
            }
        }
        Ok(status)
    }

    /// Ends this process as the child ended, by its exit code or by its signal.
    pub fn exit_with(status: ExitStatus) -> ! {
        if let Some(signal) = status.signal() {
            let mut none = MaybeUninit::zeroed();
            // SAFETY: the set is plain bits, and the process is about to end. Only the child's core is worth dumping.
            unsafe {
                libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
                libc::signal(signal, libc::SIG_DFL);
                libc::sigemptyset(none.as_mut_ptr());
                set_mask(none.assume_init_ref());
                libc::raise(signal);
            }
        }
        // The first process of a container cannot signal itself.
        std::process::exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    }
}
