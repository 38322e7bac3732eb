//! Vulkan 1.4 and the newer extensions, an area to a file.
