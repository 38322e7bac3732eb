"""Real shaders through wgpu, for scripts/try-install. With `--tachylite-check`, the test of the race must fail."""

import wgpu

SHADER = """
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
var<workgroup> last: u32;

@compute @workgroup_size(64) fn square(@builtin(local_invocation_index) at: u32) { words[at] = at * at; }
@compute @workgroup_size(64) fn race(@builtin(local_invocation_index) at: u32) { last = at; words[at] = last; }
"""


def run(entry_point):
    adapter = wgpu.gpu.request_adapter_sync()
    assert adapter.info["device"].startswith("Tachylite")
    device = adapter.request_device_sync()
    buffer = device.create_buffer(size=256, usage="STORAGE|COPY_SRC")
    stage = {"module": device.create_shader_module(code=SHADER), "entry_point": entry_point}
    pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
    entries = [{"binding": 0, "resource": {"buffer": buffer}}]
    encoder = device.create_command_encoder()
    work = encoder.begin_compute_pass()
    work.set_pipeline(pipeline)
    work.set_bind_group(0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries))
    work.dispatch_workgroups(1)
    work.end()
    device.queue.submit([encoder.finish()])
    return device.queue.read_buffer(buffer).cast("I").tolist()


def test_square():
    assert run("square") == [at * at for at in range(64)]


def test_race():
    assert max(run("race")) < 64
