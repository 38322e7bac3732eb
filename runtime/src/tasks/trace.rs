//! `TACHYLITE_TRACE`: writes what each thread does as Chrome's JSON trace events, which Perfetto opens.
//!
//! The events also hold the graph of dependencies. A *node* is a shared job, or a *span*: a stretch of a queue's own
//! work, between the points where it starts or waits for a job. Each task and span has its `node`, the nodes that it
//! comes `after`, and the number of its `command_buffer`. A task with a `chain` also follows the earlier tasks with the
//! same one. With no trace, each function here costs one load.

use super::label::PipelineName;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use serde_json::{Value, json};
use std::cell::RefCell;
use std::fmt::{self, Display};
use std::fs::File;
use std::hash::{BuildHasher, Hash};
use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

const VARIABLE: &str = "TACHYLITE_TRACE";
/// Follows the last event, and is overwritten by the next, so that the file is whole after each flush.
const CLOSING: &[u8] = b"\n]\n";
/// A task names at most this many different draws.
const MAX_NOTED_DRAWS: usize = 8;

static TRACE: OnceLock<Trace> = OnceLock::new();

struct Trace {
    path: PathBuf,
    epoch: Instant,
    /// Writing stops at the first error, which is kept until it has been reported.
    file: Mutex<Result<BufWriter<File>, Option<io::Error>>>,
}

/// The trace's file cannot be written.
#[derive(Debug)]
pub struct TraceError(PathBuf, io::Error);

impl Display for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{VARIABLE} is {:?}, which cannot be written: {}", self.0, self.1)
    }
}

impl std::error::Error for TraceError {}

/// Starts the trace that the environment asks for, if any. A process has one, so later calls change nothing.
pub fn start_from_env() -> Result<(), TraceError> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _starting = STARTING.lock();
    let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty() && !is_on()) else { return Ok(()) };
    let create = || {
        let mut file = BufWriter::new(File::create(&path)?);
        let process = json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "Tachylite"}});
        write!(file, "[\n{process}")?;
        close_list(&mut file).map(|()| file)
    };
    let file = create().map_err(|error| TraceError(path.clone().into(), error))?;
    TRACE.get_or_init(|| Trace { path: path.into(), epoch: Instant::now(), file: Mutex::new(Ok(file)) });
    Ok(())
}

fn close_list(file: &mut BufWriter<File>) -> io::Result<()> {
    file.write_all(CLOSING)?;
    file.seek(io::SeekFrom::Current(-(CLOSING.len() as i64))).map(drop)
}

/// Whether a trace is being written.
#[inline]
pub fn is_on() -> bool {
    TRACE.get().is_some()
}

/// Brings the file up to date. An error in writing it is given once.
pub fn flush() -> Result<(), TraceError> {
    let Some(trace) = TRACE.get() else { return Ok(()) };
    trace.write_with(close_list);
    let error = trace.file.lock().as_mut().err().and_then(Option::take);
    error.map_or(Ok(()), |error| Err(TraceError(trace.path.clone(), error)))
}

impl Trace {
    fn write_with(&self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        let mut file = self.file.lock();
        if let Ok(Err(error)) = file.as_mut().map(write) {
            *file = Err(Some(error));
        }
    }
}

fn write_event(event: Value) {
    let (text, Some(trace)) = (format!(",\n{event}"), TRACE.get()) else { return };
    trace.write_with(|file| file.write_all(text.as_bytes()));
}

/// Writes an event of this thread that has a duration.
fn write_slice(name: &str, [start, end]: [Instant; 2], args: Value) {
    thread_local!(static THREAD_NUMBER: u64 = {
        let (number, thread) = (new_node(), std::thread::current());
        let args = json!({"name": thread.name().unwrap_or("application")});
        write_event(json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": args}));
        number
    });
    let Some(trace) = TRACE.get() else { return };
    let [ts, dur] = [start - trace.epoch, end - start].map(|it| it.as_nanos() as f64 / 1e3);
    let thread = THREAD_NUMBER.with(|number| *number);
    write_event(json!({"ph": "X", "name": name, "pid": 1, "tid": thread, "ts": ts, "dur": dur, "args": args}));
}

/// A number that no other node has. They go up, from one.
pub(super) fn new_node() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

/// What a thread that executes commands is in the middle of.
#[derive(Default)]
struct ThreadState {
    /// The open debug labels, outermost first.
    labels: Vec<Arc<str>>,
    command_buffer: Option<u64>,
    span: Option<(Node, Instant)>,
    last_span: Option<u64>,
}

thread_local!(static THREAD: RefCell<ThreadState> = RefCell::default());

struct Node {
    number: u64,
    after: Vec<u64>,
    labels: Vec<Arc<str>>,
    command_buffer: Option<u64>,
}

impl Node {
    fn new(thread: &ThreadState, number: u64, after: impl IntoIterator<Item = u64>) -> Self {
        let after = after.into_iter().filter(|&node| node != 0).collect();
        Self { number, after, labels: thread.labels.clone(), command_buffer: thread.command_buffer }
    }

    /// Writes its debug labels as slices, for those that follow to nest in.
    fn write_labels(&self, times: [Instant; 2]) {
        self.labels.iter().for_each(|label| write_slice(label, times, json!({})));
    }

    fn args(&self) -> Value {
        json!({"node": self.number, "after": self.after, "command_buffer": self.command_buffer})
    }
}

/// Ends this thread's span, if it has one, and gives its node.
pub(super) fn suspend() -> Option<u64> {
    let end = is_on().then(Instant::now)?;
    let (node, start) = THREAD.with_borrow_mut(|thread| thread.span.take())?;
    node.write_labels([start, end]);
    write_slice("commands", [start, end], node.args());
    THREAD.with_borrow_mut(|thread| thread.last_span = Some(node.number));
    Some(node.number)
}

/// Within a command buffer, starts a span that follows the last one and the jobs that were `waited` for.
pub(super) fn resume(waited: impl IntoIterator<Item = u64>) {
    if is_on() {
        THREAD.with_borrow_mut(|thread| {
            let node = Node::new(thread, new_node(), waited.into_iter().chain(thread.last_span));
            thread.span = thread.command_buffer.map(|_| (node, Instant::now()));
        });
    }
}

/// Changes this thread's state between two spans.
fn change_thread(change: impl FnOnce(&mut ThreadState)) {
    if is_on() {
        suspend();
        THREAD.with_borrow_mut(change);
        resume([]);
    }
}

/// Runs `execute`, and records it as the execution of one command buffer.
pub fn command_buffer<T>(execute: impl FnOnce() -> T) -> T {
    change_thread(|thread| (thread.command_buffer, thread.last_span) = (Some(new_node()), None));
    let result = execute();
    change_thread(|thread| thread.command_buffer = None);
    result
}

/// Runs `work`, the only task of a job, and records it as spans. The job's own node follows the last of them.
pub(super) fn in_parts<T>(times: Option<TaskTimes>, work: impl FnOnce() -> T) -> T {
    let Some(JobTrace { name, node: Some(node) }) = times.map(|times| times.job) else { return work() };
    let inner = ThreadState { labels: node.labels.clone(), command_buffer: node.command_buffer, ..Default::default() };
    let (outer, start) = (THREAD.replace(inner), Instant::now());
    resume(node.after.iter().copied());
    let result = work();
    let (last_span, end) = (suspend(), Instant::now());
    write_slice(name, [start, end], json!({}));
    write_slice(name, [end; 2], Node::new(&THREAD.replace(outer), node.number, last_span).args());
    result
}

/// Opens a debug label, under which the work that this thread starts will appear.
pub fn begin_label(name: &Arc<str>) {
    change_thread(|thread| thread.labels.push(name.clone()));
}

/// Closes this thread's innermost debug label, if it has any.
pub fn end_label() {
    change_thread(|thread| drop(thread.labels.pop()));
}

/// The debug label that was innermost at some point, if there was one. Draws keep theirs, since one task does many.
#[derive(Clone, PartialEq)]
pub(crate) struct DebugLabel(Option<Arc<str>>);

impl DebugLabel {
    pub fn current() -> Self {
        Self(is_on().then(|| THREAD.with_borrow(|thread| thread.labels.last().cloned())).flatten())
    }
}

/// Work that this thread does by itself, until this is dropped. It counts towards the span or task around it.
pub struct Slice(Option<(String, Instant)>);

/// Starts a [`Slice`].
#[inline]
pub fn slice(name: &dyn Display) -> Slice {
    Slice(is_on().then(|| (name.to_string(), Instant::now())))
}

impl Drop for Slice {
    #[inline]
    fn drop(&mut self) {
        if let Some((name, start)) = &self.0 {
            write_slice(name, [*start, Instant::now()], json!({}));
        }
    }
}

/// What the tasks of a job have in common.
pub(super) struct JobTrace {
    name: String,
    node: Option<Node>,
}

impl JobTrace {
    /// For a job that any thread may join.
    pub fn shared(name: &dyn Display, number: u64, after: impl IntoIterator<Item = u64>) -> Option<Self> {
        let job = Self::alone(name)?;
        Some(Self { node: Some(THREAD.with_borrow(|thread| Node::new(thread, number, after))), ..job })
    }

    /// For a job that is part of this thread's span.
    pub fn alone(name: &dyn Display) -> Option<Self> {
        is_on().then(|| Self { name: name.to_string(), node: None })
    }
}

/// The tasks that one thread has done since it joined a job. They are written when it leaves, outside their times. The
/// first includes the thread's setting up, and the last its tidying up.
pub(super) struct TaskTimes<'a> {
    job: &'a JobTrace,
    joined: Instant,
    tasks: Vec<TaskNotes>,
}

struct TaskNotes {
    start: Instant,
    draws: Vec<(PipelineName, DebugLabel)>,
    chain: Option<u64>,
}

impl<'a> TaskTimes<'a> {
    pub fn new(job: &'a JobTrace) -> Self {
        Self { job, joined: Instant::now(), tasks: Vec::new() }
    }

    pub fn start_task(&mut self) {
        let start = if self.tasks.is_empty() { self.joined } else { Instant::now() };
        self.tasks.push(TaskNotes { start, draws: Vec::new(), chain: None });
    }

    pub fn note_chain(&mut self, key: impl Hash) {
        if let Some(task) = self.tasks.last_mut() {
            task.chain = Some(FxBuildHasher.hash_one(key));
        }
    }

    pub fn note_draw(&mut self, pipeline: &PipelineName, label: &DebugLabel) {
        if let Some(TaskNotes { draws, .. }) = self.tasks.last_mut()
            && draws.len() < MAX_NOTED_DRAWS
            && !draws.iter().any(|known| known.0 == *pipeline && known.1 == *label)
        {
            draws.push((pipeline.clone(), label.clone()));
        }
    }

    pub fn write(self) {
        let (left, JobTrace { name, node }) = (Instant::now(), self.job);
        if let Some(node) = node.as_ref().filter(|_| !self.tasks.is_empty()) {
            node.write_labels([self.joined, left]);
        }
        let ends = self.tasks.iter().skip(1).map(|task| task.start).chain([left]);
        for (TaskNotes { start, draws, chain }, end) in self.tasks.iter().zip(ends) {
            let mut name = name.clone();
            for (index, (pipeline, DebugLabel(label))) in draws.iter().enumerate() {
                name += &format!("{} {}", if index == 0 { ":" } else { "," }, pipeline.unique());
                name.extend(label.iter().map(|label| format!(" in {label:?}")));
            }
            let mut args = node.as_ref().map_or(json!({}), Node::args);
            if let &Some(chain) = chain {
                args["chain"] = format!("{chain:x}").into();
            }
            write_slice(&name, [*start, end], args);
        }
    }
}
