//! Dispatches, transfers and queries.

use crate::session::{COMPUTE, STAGE, Session, words};
use crate::shaders;
use ash::vk;
use tachylite_harness::Buffer;
use tachylite_harness::tools::to_bytes;

/// `mark.comp` and its grid, in which each workgroup appends a digit to its cell.
pub struct Marker<'a> {
    session: &'a Session,
    grid: Buffer<'a>,
    set: vk::DescriptorSet,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
}

impl<'a> Marker<'a> {
    pub fn new(session: &'a Session) -> Self {
        let grid = session.buffer(&[0; 64]);
        let (set_layout, set) = session.set_of(&grid);
        let layout = session.layout(&[set_layout]);
        let info = session.pipeline_info(&shaders::compile("api/mark.comp"), layout);
        let pipeline = session.pipeline(info.flags(vk::PipelineCreateFlags::DISPATCH_BASE));
        Self { session, grid, set, layout, pipeline }
    }

    /// Prepares for a dispatch that comes after all earlier commands.
    fn bind(&self, commands: vk::CommandBuffer, digit: u32) {
        let device = &self.session.device;
        self.session.barrier(commands);
        // SAFETY: valid usage.
        unsafe {
            device.cmd_bind_pipeline(commands, COMPUTE, self.pipeline);
            device.cmd_bind_descriptor_sets(commands, COMPUTE, self.layout, 0, &[self.set], &[]);
            device.cmd_push_constants(commands, self.layout, STAGE, 0, &digit.to_ne_bytes());
        }
    }

    /// Records appending a digit to the first cell.
    pub fn mark(&self, commands: vk::CommandBuffer, digit: u32) {
        self.bind(commands, digit);
        // SAFETY: valid usage.
        unsafe { self.session.device.cmd_dispatch(commands, 1, 1, 1) };
    }

    pub fn first_cell(&self) -> u32 {
        words(&self.grid)[0]
    }
}

#[test]
fn direct_base_and_indirect_dispatch() {
    let session = Session::new();
    let (device, marker, arguments) = (&session.device, Marker::new(&session), session.buffer(&[0; 4]));
    // SAFETY: valid usage.
    session.run(|commands| unsafe {
        marker.bind(commands, 1);
        device.cmd_dispatch(commands, 4, 3, 2);
        device.cmd_dispatch(commands, 4, 0, 4);
        marker.bind(commands, 2);
        device.cmd_dispatch_base(commands, 1, 2, 1, 2, 2, 3);
        device.cmd_update_buffer(commands, arguments.raw(), 4, &to_bytes(&[2, 4, 3]));
        marker.bind(commands, 3);
        device.cmd_dispatch_indirect(commands, arguments.raw(), 4);
    });
    let boxes = [(1, [0..4, 0..3, 0..2]), (2, [1..3, 2..4, 1..4]), (3, [0..2, 0..4, 0..3])];
    let cell = |n: u32| {
        let covering = boxes.iter().filter(|(_, axes)| (0..3).all(|axis| axes[axis].contains(&(n >> (2 * axis) & 3))));
        covering.fold(0, |cell, (digit, _)| cell * 10 + digit)
    };
    assert_eq!(words(&marker.grid), Vec::from_iter((0..64).map(cell)));
}

#[test]
fn secondary_command_buffers_run_in_place_and_again() {
    let session = Session::new();
    let marker = Marker::new(&session);
    let [two, three] =
        [2, 3].map(|digit| session.record_at(vk::CommandBufferLevel::SECONDARY, |it| marker.mark(it, digit)));
    let primary = session.record(|commands| {
        marker.mark(commands, 1);
        // SAFETY: valid usage.
        unsafe { session.device.cmd_execute_commands(commands, &[two, three, two]) };
    });
    session.submit(primary);
    session.submit(primary);
    assert_eq!(marker.first_cell(), 1232_1232);
}

#[test]
fn fills_updates_and_copies() {
    let session = Session::new();
    let (device, source, target) = (&session.device, session.buffer(&[0; 8]), session.buffer(&[0; 8]));
    let (update, regions) = (Vec::from_iter(1..=8), [(5, 1, 6), (14, 20, 11)]);
    let copies = regions.map(|(src_offset, dst_offset, size)| vk::BufferCopy { src_offset, dst_offset, size });
    // SAFETY: valid usage.
    session.run(|commands| unsafe {
        device.cmd_update_buffer(commands, source.raw(), 4, &update);
        device.cmd_fill_buffer(commands, source.raw(), 16, vk::WHOLE_SIZE, u32::from_ne_bytes([9, 10, 11, 12]));
        session.barrier(commands);
        device.cmd_copy_buffer(commands, source.raw(), target.raw(), &copies);
    });
    let (filled, mut copied) = ([vec![0; 4], update, vec![0; 4], [9, 10, 11, 12].repeat(4)].concat(), [0; 32]);
    for (from, to, size) in regions {
        copied[to as usize..][..size as usize].copy_from_slice(&filled[from as usize..][..size as usize]);
    }
    assert_eq!((source.read(), target.read()), (filled, copied.to_vec()));
}

fn query_pool(session: &Session, info: vk::QueryPoolCreateInfo) -> vk::QueryPool {
    let device = &session.device;
    // SAFETY: valid usage.
    unsafe {
        let pool = session.own(device.create_query_pool(&info.query_count(2), None), ash::Device::destroy_query_pool);
        device.reset_query_pool(pool, 0, 2);
        pool
    }
}

#[test]
fn timestamps_become_available_and_do_not_go_back() {
    let session = Session::new();
    let (device, marker) = (&session.device, Marker::new(&session));
    let pool = query_pool(&session, vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP));
    let mut times = [0_u64; 2];
    // SAFETY: valid usage.
    unsafe {
        let mut read = || device.get_query_pool_results(pool, 0, &mut times, vk::QueryResultFlags::TYPE_64);
        assert_eq!(read(), Err(vk::Result::NOT_READY));
        session.run(|commands| {
            device.cmd_write_timestamp(commands, vk::PipelineStageFlags::TOP_OF_PIPE, pool, 0);
            marker.mark(commands, 1);
            device.cmd_write_timestamp2(commands, vk::PipelineStageFlags2::ALL_COMMANDS, pool, 1);
        });
        assert_eq!(read(), Ok(()));
    }
    assert!(times[0] <= times[1] && times[1] != 0, "{times:?}");
}

#[test]
fn statistics_count_the_invocations_inside_their_query() {
    let session = Session::new();
    let (device, marker, results) = (&session.device, Marker::new(&session), session.buffer(&[99; 4]));
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::PIPELINE_STATISTICS)
        .pipeline_statistics(vk::QueryPipelineStatisticFlags::COMPUTE_SHADER_INVOCATIONS);
    let pool = query_pool(&session, info);
    // SAFETY: valid usage.
    session.run(|commands| unsafe {
        marker.mark(commands, 1);
        marker.bind(commands, 2);
        device.cmd_begin_query(commands, pool, 0, Default::default());
        device.cmd_dispatch(commands, 4, 3, 2);
        device.cmd_end_query(commands, pool, 0);
        marker.mark(commands, 3);
        device.cmd_copy_query_pool_results(
            commands,
            pool,
            0,
            2,
            results.raw(),
            0,
            8,
            vk::QueryResultFlags::WITH_AVAILABILITY,
        );
    });
    assert_eq!(words(&results), [24 * 12, 1, 99, 0]);
}
