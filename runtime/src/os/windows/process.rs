//! This process's rights, and a child process that it stands in for.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::{Child, Command, ExitStatus};
use std::ptr::{null, null_mut};
use std::time::Duration;
use windows_sys::Win32::Security::{
    GetSidSubAuthority, GetTokenInformation, TOKEN_MANDATORY_LABEL, TOKEN_QUERY, TokenIntegrityLevel,
};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken, WaitForSingleObject};

/// `SECURITY_MANDATORY_HIGH_RID`
const HIGH_INTEGRITY: u32 = 0x3000;

/// Whether the process has the high integrity level at which the Vulkan loader ignores its environment variables.
pub fn is_elevated() -> bool {
    // The label, and then room for the SID that it points to.
    let (mut token, mut label) = (null_mut(), [0usize; 16]);
    // SAFETY: the pointers are valid, and each result is used only if its call succeeded. An integrity level's SID has
    // one subauthority.
    unsafe {
        OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token) != 0 && {
            let (_owner, size) = (OwnedHandle::from_raw_handle(token), size_of_val(&label) as u32);
            GetTokenInformation(token, TokenIntegrityLevel, label.as_mut_ptr().cast(), size, &mut 0) != 0
                && *GetSidSubAuthority((*label.as_ptr().cast::<TOKEN_MANDATORY_LABEL>()).Label.Sid, 0) >= HIGH_INTEGRITY
        }
    }
}

/// A child process that ends if this one does, and that decides for itself what Ctrl+C means.
pub struct ChildProgram {
    child: Child,
    _job: OwnedHandle,
}

impl ChildProgram {
    /// Starts the child.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        /// The console tells the child too. A null handler would do the same here, but the child would inherit it.
        extern "system" fn ignore(_event: u32) -> i32 {
            true.into()
        }
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
        // SAFETY: the pointers and the handles are valid, and nothing else owns the job.
        unsafe {
            let job = CreateJobObjectW(null(), null());
            if job.is_null() {
                return Err(io::Error::last_os_error());
            }
            let (_job, size) = (OwnedHandle::from_raw_handle(job), size_of_val(&limits) as u32);
            SetInformationJobObject(job, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size);
            SetConsoleCtrlHandler(Some(ignore), true.into());
            let child = command.spawn()?;
            AssignProcessToJobObject(job, child.as_raw_handle());
            Ok(Self { child, _job })
        }
    }

    /// Waits for at most `timeout`, and gives the child's status if it has ended.
    pub fn wait_timeout(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.child.as_raw_handle(), timeout.as_millis() as u32) };
        self.child.try_wait()
    }

    /// Ends this process with the child's exit code.
    pub fn exit_with(status: ExitStatus) -> ! {
        std::process::exit(status.code().expect("Windows has no signals"))
    }
}
