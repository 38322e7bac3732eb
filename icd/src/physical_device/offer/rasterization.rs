//! The offers for the graphics pipeline, beyond Vulkan 1.4.

use super::table::{Offer, PropertyGroup, offers, property_groups};
use crate::physical_device::limits;
use crate::vk;
use tachylite::ir::Capture;

pub const OFFERS: &[Offer] = offers! {
    VK_EXT_depth_clip_enable { (PhysicalDeviceDepthClipEnableFeaturesEXT) { depth_clip_enable } };
    VK_EXT_provoking_vertex {
        (PhysicalDeviceProvokingVertexFeaturesEXT) {
            provoking_vertex_last,
            transform_feedback_preserves_provoking_vertex,
        }
    };
    VK_EXT_transform_feedback {
        (PhysicalDeviceTransformFeedbackFeaturesEXT) {
            transform_feedback [TransformFeedback],
            geometry_streams [GeometryStreams],
        }
    };
};

pub const PROPERTIES: &[PropertyGroup] = property_groups! { |_settings|
    (PhysicalDeviceProvokingVertexPropertiesEXT) {
        provoking_vertex_mode_per_pipeline: vk::TRUE,
        transform_feedback_preserves_triangle_fan_provoking_vertex: vk::TRUE,
    }
    (PhysicalDeviceTransformFeedbackPropertiesEXT) {
        max_transform_feedback_streams: Capture::STREAMS as u32,
        max_transform_feedback_buffers: Capture::BUFFERS as u32,
        max_transform_feedback_buffer_size: limits::MAX_ALLOCATION_BYTES,
        max_transform_feedback_stream_data_size: Capture::MAX_STRIDE,
        max_transform_feedback_buffer_data_size: Capture::MAX_STRIDE,
        max_transform_feedback_buffer_data_stride: Capture::MAX_STRIDE,
        transform_feedback_queries: vk::TRUE,
        transform_feedback_streams_lines_triangles: vk::TRUE,
        transform_feedback_rasterization_stream_select: vk::TRUE,
        transform_feedback_draw: vk::TRUE,
    }
};
