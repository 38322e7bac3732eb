use super::*;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

fn graph(threads: usize) -> TaskGraph {
    TaskGraph::new(Workers::new(threads).into(), Cancellation::default())
}

fn plan() -> Plan<'static> {
    Plan::in_background(&"test")
}

/// The work of a job that calls `task` with each item.
fn each(
    task: impl Fn(usize) + Send + Sync,
) -> impl Fn(&mut Scratch, &mut Tasks) -> Result<(), OutOfMemory> + Send + Sync {
    move |_, tasks| {
        std::iter::from_fn(|| tasks.claim_one()).for_each(&task);
        Ok(())
    }
}

fn is_worker() -> bool {
    thread::current().name().is_some_and(|name| name.starts_with("tachylite-"))
}

#[test]
fn every_worker_joins_a_job_that_lasts() {
    let (mut graph, everybody, met) = (graph(8), Barrier::new(8), AtomicU64::new(0));
    for _ in 0..50 {
        graph.run(plan(), 8, each(|_| _ = met.fetch_add(everybody.wait().is_leader().into(), SeqCst))).unwrap();
    }
    assert_eq!(met.into_inner(), 50);
}

#[test]
fn independent_jobs_run_at_once() {
    let (all, met) = (Barrier::new(3), AtomicU64::new(0));
    let mut graph = graph(3);
    for _ in 0..3 {
        let meet = each(|_| _ = met.fetch_add(all.wait().is_leader().into(), SeqCst));
        // SAFETY: the graph is dropped first.
        unsafe { graph.start(plan(), || 0..1, meet) }.unwrap();
    }
    graph.finish().unwrap();
    assert_eq!(met.load(SeqCst), 1);
}

#[test]
fn a_job_starts_after_those_that_it_follows() {
    const JOBS: usize = 400;
    let mut random = fastrand::Rng::with_seed(1);
    for threads in [1, 2, 5] {
        let left: Vec<_> = (0..JOBS).map(|_| AtomicU64::new(random.u64(..6))).collect();
        let (mut graph, mut ids, left) = (graph(threads), vec![JobId::default()], &left);
        for job in 1..JOBS {
            let before = [(); 2].map(|()| random.usize(job.saturating_sub(4)..job));
            let (after, len) = (before.map(|it| ids[it]), left[job].load(SeqCst));
            let work = each(move |_| {
                assert!(before.iter().all(|&it| it == 0 || left[it].load(SeqCst) == 0));
                left[job].fetch_sub(1, SeqCst);
            });
            let plan = Plan { after, min_shared_items: random.u64(..3), ..plan() };
            // SAFETY: the graph is dropped first.
            ids.push(unsafe { graph.start(plan, move || 0..len, work) }.unwrap());
            if random.u8(..40) == 0 {
                graph.wait(ids[job]).unwrap();
                assert_eq!(left[job].load(SeqCst), 0);
            }
        }
        graph.finish().unwrap();
        assert!(left[1..].iter().all(|it| it.load(SeqCst) == 0));
    }
}

#[test]
fn jobs_that_follow_an_empty_one_need_no_waiting_thread() {
    let (both, mut graph) = (Barrier::new(2), graph(2));
    // SAFETY: the graph is dropped first.
    unsafe {
        let first = graph.start(plan(), || 0..1, each(|_| _ = both.wait())).unwrap();
        let empty = graph.start(Plan { after_all: first, ..plan() }, || 0..0, each(|_| unreachable!())).unwrap();
        graph.start(Plan { after_all: empty, ..plan() }, || 0..1, each(|_| _ = both.wait())).unwrap();
    }
    (0..2).for_each(|_| _ = both.wait());
    assert_eq!(graph.finish(), Ok(()));
}

#[test]
fn a_waiting_thread_joins_the_jobs_that_a_spawned_task_starts() {
    let (both, met, mut graph) = (Barrier::new(2), AtomicU64::new(0), graph(2));
    let work = |mut child: TaskGraph| {
        both.wait();
        let result = child.run(plan(), 2, each(|_| _ = met.fetch_add(both.wait().is_leader().into(), SeqCst)));
        (child, result)
    };
    // SAFETY: the graph is dropped first.
    unsafe { graph.spawn(&"test", work) }.unwrap();
    both.wait();
    assert_eq!((graph.finish(), met.load(SeqCst)), (Ok(()), 1));
}

#[test]
fn a_chain_runs_its_closures_in_order() {
    for threads in [1, 4] {
        let (mut chain, order) = (JobChain::new(Workers::new(threads).into(), Cancellation::default()), Arc::default());
        for number in 0..200 {
            let order: Arc<Mutex<Vec<_>>> = Arc::clone(&order);
            chain.push("test", move || order.lock().push(number)).unwrap();
        }
        drop(chain);
        assert!(order.lock().iter().copied().eq(0..200));
    }
}

#[test]
fn a_workers_panic_reaches_the_waiting_thread_and_spares_the_pool() {
    let (mut graph, both) = (graph(2), Barrier::new(2));
    let fail = each(|_| {
        both.wait();
        if is_worker() {
            resume_unwind(Box::new(7));
        }
    });
    let payload = catch_unwind(AssertUnwindSafe(|| graph.run(plan(), 2, fail))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&7));
    graph.run(plan(), 2, each(|_| _ = both.wait())).unwrap();
}

#[test]
fn a_failure_skips_the_jobs_that_follow() {
    for threads in [1, 3] {
        let mut graph = graph(threads);
        // SAFETY: the jobs borrow nothing.
        unsafe {
            let failing = graph.start(plan(), || 0..4, |_, tasks| tasks.claim().map_or(Ok(()), |_| Err(OutOfMemory)));
            let after = [failing.unwrap(), JobId::default()];
            graph.start(Plan { after, ..plan() }, || 0..4, each(|_| unreachable!())).unwrap();
        }
        assert_eq!(graph.finish(), Err(OutOfMemory));
        assert_eq!(graph.run(plan(), 4, each(|_| {})), Ok(()));
    }
}

#[test]
fn a_job_fails_for_lack_of_memory_only_if_no_thread_can_join() {
    let (mut graph, done) = (graph(3), AtomicU64::new(0));
    let count = each(|_| _ = done.fetch_add(1, SeqCst));
    let not_on_workers = |scratch: &mut Scratch, tasks: &mut Tasks| match is_worker() {
        true => Err(OutOfMemory),
        false => count(scratch, tasks),
    };
    (0..100).for_each(|_| graph.run(plan(), 1000, not_on_workers).unwrap());
    assert_eq!(done.load(SeqCst), 100_000);
    assert_eq!(graph.run(plan(), 1000, |_, _| Err(OutOfMemory)), Err(OutOfMemory));
}

#[test]
fn cancelling_stops_a_loop_on_any_number_of_threads() {
    for (threads, total) in [(1, 100), (1, 1 << 60), (3, 1 << 60)] {
        let (graph, calls) = (graph(threads), AtomicU64::new(0));
        let cancellation = graph.cancellation();
        graph.for_each(Plan::of_small_items(&"test", 1), total, |_| {
            cancellation.cancel();
            calls.fetch_add(1, SeqCst);
        });
        assert!((1..=threads as u64).contains(&calls.into_inner()));
    }
}

#[test]
fn devices_share_the_workers_each_within_its_limit() {
    let [mut hog, mut late, mut lone] =
        [3, 3, 1].map(|it| TaskGraph::new(Workers::shared(it), Cancellation::default()));
    lone.run(plan(), 10_000, each(|_| assert!(!is_worker()))).unwrap();

    // The first device has an endless job, and both workers are in it. The second still gets one of them.
    let (workers_in, is_over, both) = (AtomicU64::new(0), AtomicBool::new(false), Barrier::new(2));
    let endless = |_: &mut Scratch, tasks: &mut Tasks| {
        workers_in.fetch_add(1, SeqCst);
        while !is_over.load(SeqCst) && tasks.claim().is_some() {
            thread::yield_now();
        }
        if is_over.load(SeqCst) {
            tasks.drop_the_rest();
        }
        Ok(())
    };
    // SAFETY: nothing can panic before the job is waited for.
    unsafe { hog.start(plan(), || 0..1 << 60, endless) }.unwrap();
    while workers_in.load(SeqCst) < 2 {
        thread::yield_now();
    }
    let met = late.run(plan(), 2, each(|_| _ = both.wait()));
    is_over.store(true, SeqCst);
    assert_eq!(hog.finish().and(met), Ok(()));
}
