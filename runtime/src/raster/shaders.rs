//! Graphics shaders as separate objects, and the cache that links any set of them.

use super::linked_shaders::{LinkedShaders, NO_FIRST_STAGE};
use crate::Compiler;
use parking_lot::RwLock;
use std::sync::{Arc, Weak};
use tachylite::PreparedShader;
use tachylite::ir::Stage;

/// The number of graphics stages.
const STAGES: usize = 7;

/// A shader of one graphics stage. It depends on no other stage and on no state, so it can be drawn with any.
pub struct GraphicsShader {
    prepared: Arc<PreparedShader>,
    compiler: Compiler,
    /// The sets of shaders that end with this one, and have been linked.
    links: RwLock<Vec<Link>>,
}

struct Link {
    /// The key. These do not keep a shader alive, but do keep another from taking its address.
    shaders: [Option<Weak<GraphicsShader>>; STAGES],
    linked: Arc<LinkedShaders>,
}

impl Link {
    fn is_of(&self, shaders: &Shaders) -> bool {
        let mut pairs = self.shaders.iter().zip(shaders.stages());
        pairs.all(|(own, other)| own.as_ref().map(Weak::as_ptr) == other.map(Arc::as_ptr))
    }

    fn has_all_its_shaders(&self) -> bool {
        self.shaders.iter().flatten().all(|shader| shader.strong_count() != 0)
    }
}

impl GraphicsShader {
    /// The key of `compiler` must cover `prepared`.
    pub fn new(prepared: PreparedShader, compiler: Compiler) -> Arc<Self> {
        Arc::new(Self { prepared: Arc::new(prepared), compiler, links: RwLock::default() })
    }

    /// The shader, lowered against its layout.
    pub fn prepared(&self) -> &PreparedShader {
        &self.prepared
    }
}

/// The shaders that a draw uses.
#[derive(Clone, Default)]
pub struct Shaders {
    /// The vertex shader.
    pub vertex: Option<Arc<GraphicsShader>>,
    /// The tessellation control shader.
    pub control: Option<Arc<GraphicsShader>>,
    /// The tessellation evaluation shader.
    pub evaluation: Option<Arc<GraphicsShader>>,
    /// The geometry shader.
    pub geometry: Option<Arc<GraphicsShader>>,
    /// The task shader.
    pub task: Option<Arc<GraphicsShader>>,
    /// The mesh shader, which takes the place of the stages from vertex to geometry.
    pub mesh: Option<Arc<GraphicsShader>>,
    /// The fragment shader.
    pub fragment: Option<Arc<GraphicsShader>>,
}

impl Shaders {
    fn stages(&self) -> [Option<&Arc<GraphicsShader>>; STAGES] {
        [&self.vertex, &self.control, &self.evaluation, &self.geometry, &self.task, &self.mesh, &self.fragment]
            .map(Option::as_ref)
    }

    /// The shader of a graphics stage. Other stages give `None`.
    pub fn stage_mut(&mut self, stage: Stage) -> Option<&mut Option<Arc<GraphicsShader>>> {
        Some(match stage {
            Stage::Vertex => &mut self.vertex,
            Stage::TessellationControl => &mut self.control,
            Stage::TessellationEvaluation => &mut self.evaluation,
            Stage::Geometry => &mut self.geometry,
            Stage::Task => &mut self.task,
            Stage::Mesh => &mut self.mesh,
            Stage::Fragment => &mut self.fragment,
            _ => return None,
        })
    }

    /// Whether no stage has a shader.
    pub fn is_empty(&self) -> bool {
        self.stages().iter().all(Option::is_none)
    }

    /// Adds the shaders of `other`.
    pub fn include(&mut self, other: &Self) {
        for shader in other.stages().into_iter().flatten() {
            if let Some(own) = self.stage_mut(shader.prepared.stage()) {
                *own = Some(shader.clone());
            }
        }
    }

    /// Links the shaders, or says why they do not fit together. The same shaders always give the same result, and so
    /// share its kernels, however they came to be bound together.
    pub fn link(&self) -> Result<Arc<LinkedShaders>, &'static str> {
        let stages = self.stages();
        // Programs tend to have more fragment shaders than vertex shaders, so the last stage has the shortest list.
        let last = stages.into_iter().flatten().last().ok_or(NO_FIRST_STAGE)?;
        let find = |links: &[Link]| links.iter().find(|link| link.is_of(self)).map(|link| link.linked.clone());
        if let Some(linked) = find(&last.links.read()) {
            return Ok(linked);
        }
        let mut links = last.links.write();
        if let Some(linked) = find(&links) {
            return Ok(linked);
        }
        let mut compilers = stages.iter().flatten().map(|shader| &shader.compiler);
        let first = compilers.next().unwrap_or(&last.compiler).clone();
        let compiler = compilers.fold(first, |all, next| all.linked_with(next));
        let linked = Arc::new(LinkedShaders::new(stages.map(|shader| Some(shader?.prepared.clone())), compiler)?);
        links.retain(Link::has_all_its_shaders);
        links.push(Link { shaders: stages.map(|shader| shader.map(Arc::downgrade)), linked: linked.clone() });
        Ok(linked)
    }
}
