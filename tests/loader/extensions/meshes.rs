//! Task and mesh shaders.

use crate::canvas::{self, BLANK, Canvas, GRAPHICS, HEIGHT, PipelineOptions};
use crate::session::Session;
use ash::{ext, vk};

fn session() -> (Session, ext::mesh_shader::Device) {
    let session = super::ash_session::<vk::PhysicalDeviceMeshShaderFeaturesEXT>(&[ext::mesh_shader::NAME]);
    let api = ext::mesh_shader::Device::new(session.gpu.instance(), &session.device);
    (session, api)
}

fn pipeline(canvas: &Canvas, shaders: &[&str]) -> vk::Pipeline {
    canvas.pipeline(PipelineOptions { shaders, fragment: "draw/per_primitive.frag", ..Default::default() }).raw
}

const STAIRS: &[&str] = &["draw/stairs.task", "draw/stairs.mesh"];

/// What `tasks` workgroups of [`STAIRS`] leave, if their primitives are drawn in order.
fn expect_stairs(canvas: &Canvas, tasks: i32) {
    canvas::expect(canvas.colors(), |x, y| match y % HEIGHT / 16 {
        band @ (0 | 2) => [x.min(4 * tasks - 1), band, y / HEIGHT, 1].map(|it| it as f32),
        _ => BLANK,
    });
}

#[test]
fn meshes_get_their_payloads_and_are_drawn_in_order_in_each_view() {
    let (session, api) = session();
    for view_mask in [0, 0b11] {
        let canvas = Canvas::with(&session, vk::SampleCountFlags::TYPE_1, view_mask);
        let pipeline = pipeline(&canvas, STAIRS);
        // SAFETY: valid usage.
        canvas.run(|commands| unsafe {
            session.device.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
            api.cmd_draw_mesh_tasks(commands, 32, 1, 1);
        });
        expect_stairs(&canvas, 32);
    }
}

#[test]
fn indirect_mesh_draws_are_counted_by_queries() {
    use vk::QueryPipelineStatisticFlags as Statistic;
    let (session, api) = session();
    let (canvas, device) = (Canvas::new(&session), &session.device);
    let (pipeline, buffer) = (pipeline(&canvas, STAIRS), session.buffer(&[2, 3, 1, 1, 5, 1, 1, 32, 1, 1]));
    let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::PIPELINE_STATISTICS).query_count(1);
    let info =
        info.pipeline_statistics(Statistic::TASK_SHADER_INVOCATIONS_EXT | Statistic::MESH_SHADER_INVOCATIONS_EXT);
    let mut invocations = [[0u32; 2]];
    // SAFETY: valid usage.
    unsafe {
        let pool = session.own(device.create_query_pool(&info, None), ash::Device::destroy_query_pool);
        device.reset_query_pool(pool, 0, 1);
        canvas.run(|commands| {
            device.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
            device.cmd_begin_query(commands, pool, 0, Default::default());
            api.cmd_draw_mesh_tasks_indirect_count(commands, buffer.raw(), 4, buffer.raw(), 0, 3, 12);
            device.cmd_end_query(commands, pool, 0);
        });
        device.get_query_pool_results(pool, 0, &mut invocations, vk::QueryResultFlags::WAIT).unwrap();
    }
    expect_stairs(&canvas, 5);
    assert_eq!(invocations, [[(3 + 5) * 2, (3 + 5) * 4 * 8]]);
}

#[test]
fn a_mesh_with_wild_counts_and_indices_draws_its_own_vertices_or_nothing() {
    let (session, api) = session();
    let canvas = Canvas::new(&session);
    let pipeline = pipeline(&canvas, &["draw/wild.mesh"]);
    // SAFETY: the shader breaks its limits, which Tachylite survives.
    canvas.run(|commands| unsafe {
        session.device.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
        api.cmd_draw_mesh_tasks(commands, 500, 1, 1);
    });
    let drawn = Vec::from_iter(canvas::pixels(canvas.colors()).filter(|it| it.2 != BLANK));
    assert!(!drawn.is_empty() && drawn.iter().all(|&(x, y, color)| x >= 64 && y >= 64 && color == [1.0; 4]));
}
