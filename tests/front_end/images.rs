//! Tests of image instructions that GLSL cannot express, and that the runtime's image tests therefore miss.

use crate::tools::{assert_refused, module, translate};
use tachylite::abi::{Binding, Layout};
use tachylite::{Options, PreparedShader};

const DECLARATIONS: &str = "%v2 = OpTypeVector %float 2
    %v4 = OpTypeVector %float 4
    %zero = OpConstant %float 0
    %origin = OpConstantNull %v2
    %image = OpTypeImage %float 2D 0 0 0 1 Unknown
    %combined = OpTypeSampledImage %image
    %three = OpTypeArray %combined %c3
    %three_pointer = OpTypePointer UniformConstant %three
    %pictures = OpVariable %three_pointer UniformConstant";

fn sampling(body: &str) -> Vec<u32> {
    let body = format!(
        "%all = OpLoad %three %pictures
        %first = OpCompositeExtract %combined %all 0
        %middle = OpCompositeExtract %combined %all 1
        %last = OpCompositeExtract %combined %all 2
        {body}
        %red = OpCompositeExtract %float %texel 0
        %bits = OpBitcast %int %red
        OpStore %out %bits
        OpReturn"
    );
    module(DECLARATIONS, &body)
}

/// A module that chooses its sampled image by a select and a phi.
pub fn image_from_select_and_phi() -> Vec<u32> {
    sampling(
        "%less = OpULessThan %bool %a %b
        %selected = OpSelect %combined %less %first %middle
        OpSelectionMerge %merge None
        OpBranchConditional %less %then %merge
        %then = OpLabel
        OpBranch %merge
        %merge = OpLabel
        %chosen = OpPhi %combined %selected %entry %last %then
        %texel = OpImageSampleExplicitLod %v4 %chosen %origin Grad %origin %origin",
    )
}

fn constant_handles(words: &[u32]) -> Vec<u32> {
    let layout = Layout::from(vec![Binding { set: 0, binding: 0, first: 20, count: 3 }]);
    let prepared = PreparedShader::new(translate(words), &layout, &Options::default()).unwrap();
    assert!(prepared.uses_images());
    prepared.image_handles(&[]).collect()
}

#[test]
fn only_descriptors_that_are_known_in_advance_select_variants() {
    assert_eq!(constant_handles(&sampling("%texel = OpImageSampleExplicitLod %v4 %last %origin Lod %zero")), [22]);
    assert_eq!(constant_handles(&image_from_select_and_phi()), []);
}

#[test]
fn ill_formed_image_instructions_are_refused() {
    for (body, cause) in [
        ("%texel = OpImageSampleExplicitLod %v4 %last %zero Lod %zero", "`coordinates` has 1 components where 2"),
        ("%texel = OpImageSampleExplicitLod %v4 %last %origin Lod %c1", "found I32 where F32 is needed"),
        ("%texel = OpImageSampleProjExplicitLod %v4 %last %origin Lod %zero", "needs one more coordinate"),
        ("%texel = OpImageSampleExplicitLod %v4 %a %origin Lod %zero", "where a sampled image is needed"),
        ("%texel = OpImageSampleImplicitLod %v4 %last %origin", "derivatives"),
    ] {
        assert_refused(&sampling(body), cause);
    }
}
