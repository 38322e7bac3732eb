//! Chooses how many lanes a wave has. A shader with workgroups gets the width whose [estimated cost](super::cost) is
//! least. A stage kernel's width shapes its code, so its generator describes its [`Workload`] before there is any.

use super::cost::workgroup_cost;
use super::lower_subgroups::CrossWaveOps;
use crate::ir::{Op, Shader};
use crate::{Options, Target};

/// The widths that a wave may have.
const WIDTHS: [u32; 3] = [8, 16, 32];

/// What a stage kernel has to gain and to lose from wide waves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Workload {
    /// Whether it mostly waits for chains of dependent instructions.
    pub is_latency_bound: bool,
    /// Whether it would gain from doing its scalar work half as often.
    pub shares_scalar_work: bool,
    /// Whether many of the extra lanes would be idle.
    pub leaves_lanes_idle: bool,
    /// Whether it has subgroup operations, so that its wave must be no wider than its subgroup. A subgroup's uniform
    /// values are uniform in the wave only if the wave has no other subgroup.
    pub needs_narrow_subgroups: bool,
}

impl Workload {
    /// The lanes of the wave that suits it.
    pub fn lanes(self, target: &Target) -> u32 {
        let gains = self.is_latency_bound || self.shares_scalar_work;
        match gains && !self.leaves_lanes_idle {
            _ if self.needs_narrow_subgroups => WIDTHS[0],
            true => 2 * target.min_wave_lanes,
            false => target.min_wave_lanes,
        }
    }
}

/// The lanes of a legalised shader's waves, and the subgroup operations that must then pass between waves. A matrix
/// product takes a wave that is exactly its subgroup.
pub(super) fn choose<'a>(shader: &'a Shader, options: &Options) -> (u32, Option<CrossWaveOps<'a>>) {
    // A stage kernel keeps its width, since further lanes would reach past its buffers.
    let fixed = Some(shader.min_wave_lanes).filter(|&lanes| lanes != 0).or(options.wave_lanes);
    let narrowest = fixed.unwrap_or(WIDTHS[0]);
    // The frame's layout and the bounds checks are right only for these, so release builds check too.
    for count in [narrowest, shader.subgroup_size] {
        assert!(WIDTHS.contains(&count), "a wave or a subgroup has 8, 16 or 32 lanes, not {count}");
    }
    if shader.entry().find_all(Op::MatrixMultiplyAdd).next().is_some() {
        return (shader.subgroup_size, None);
    }
    let widest = if fixed.is_some() { narrowest } else { shader.invocations().next_power_of_two().max(narrowest) };
    let possible = |lanes| {
        let crossing = CrossWaveOps::find(shader, lanes);
        crossing.as_ref().is_none_or(CrossWaveOps::are_convergent).then_some((lanes, crossing))
    };
    let mut candidates =
        Vec::from_iter(WIDTHS.into_iter().filter(|lanes| (narrowest..=widest).contains(lanes)).filter_map(possible));
    if candidates.len() > 1 {
        // A cost is not negative, so its bits are in the same order.
        candidates.sort_by_cached_key(|(lanes, crossing)| {
            let is_exchange = |value| crossing.as_ref().is_some_and(|ops| ops.contains(value));
            workgroup_cost(shader, options.target, *lanes, is_exchange).to_bits()
        });
    }
    candidates.into_iter().next().unwrap_or((shader.subgroup_size, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lanes(target: &'static Target, text: &str) -> u32 {
        choose(&text.parse().unwrap(), &Options { target, ..Options::default() }).0
    }

    /// A workgroup of 64 that has `count` vectors live at once.
    fn with_live_values(count: u32) -> String {
        let mut text = String::from("workgroup_size 64 1 1\n%at: i32 = system [local_index]\n%v: f32 = stof %at\n");
        (0..count).for_each(|n| text += &format!("%v{n}: f32 = fmul %v, {n}.5\n"));
        text += "%s0: f32 = fadd %v, %v\n";
        (0..count).for_each(|n| text += &format!("%s{}: f32 = fadd %s{n}, %v{n}\n", n + 1));
        text + &format!("store_at [workgroup 4] 0, %at, %s{count}\nreturn")
    }

    #[test]
    fn waves_narrow_as_their_values_outgrow_the_registers() {
        assert_eq!([2, 60].map(|count| lanes(&Target::AVX2, &with_live_values(count))), [32, 8]);
        assert_eq!([20, 60].map(|count| lanes(&Target::AVX512, &with_live_values(count))), [32, 16]);
    }

    #[test]
    fn a_wave_stays_within_a_row_of_memory() {
        let copy = |row: u32| {
            format!(
                "workgroup_size {row} 8 1
                %index: i32 = system [local_index]
                %x: i32 = and %index, {}
                %y: i32 = ushr %index, {}
                %start: i32 = shl %y, 12
                %column: i32 = shl %x, 2
                %at: i32 = iadd %start, %column
                %word: i32 = load_at [image 4] 1, %at
                store_at [image 4] 2, %at, %word
                return",
                row - 1,
                row.ilog2()
            )
        };
        assert_eq!(WIDTHS.map(|row| lanes(&Target::AVX512, &copy(row))), WIDTHS);
    }
}
