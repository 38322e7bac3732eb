//! The id table: each SPIR-V id's definition, name and decorations.

use super::Result;
use super::built_ins::BuiltInInput;
use super::limits::Budget;
use super::pointers::Pointer;
use super::reader::Operands;
use super::types::TypeId;
use spirv::Decoration;

pub type Id = u32;

/// An id's definition. The numbers are indices into the translator's tables.
#[derive(Clone, Copy)]
pub enum Def {
    Undefined,
    Type(TypeId),
    /// A constant, whose scalars start at `first`.
    Constant {
        ty: TypeId,
        first: u32,
    },
    /// A null or undefined value. It stores no scalars, however large its type.
    Zero {
        ty: TypeId,
        undefined: bool,
    },
    Global(u32),
    Input(BuiltInInput),
    Function(u32),
    Import(InstructionSet),
    String(u32),
    /// Something that a module may declare but not use, with the reason.
    Unusable(&'static str),
    /// An instruction's result, whose scalars start at `first`. Like the next three, it is local to one function.
    Value {
        ty: TypeId,
        first: u32,
    },
    /// A large value; see [`super::aggregates`]. Its memory does not change while it is live.
    InMemory {
        ty: TypeId,
        storage: Pointer,
    },
    Pointer(Pointer),
    Block(u32),
}

/// A set of extended instructions.
#[derive(Clone, Copy)]
pub enum InstructionSet {
    Glsl450,
    OpenCl,
    ShaderDebugInfo,
    DebugPrintf,
    /// A set whose instructions have no effect.
    Ignored,
    Unsupported,
}

/// One decoration of an id or of one of its members.
#[derive(Clone, Copy)]
pub struct DecorationEntry {
    pub member: Option<u32>,
    pub kind: Decoration,
    /// The first operand, if there is one.
    pub value: u32,
}

#[derive(Clone, Copy)]
struct IdEntry<'a> {
    def: Def,
    /// The number of the function that defines the id, or zero if it is global.
    owner: u32,
    last_decoration: Option<u32>,
    name: Option<Operands<'a>>,
}

const BLANK: IdEntry = IdEntry { def: Def::Undefined, owner: 0, last_decoration: None, name: None };

pub struct Ids<'a> {
    /// For each id, an index into `entries`, whose first element stays blank. Ids may be sparse, and this is all that
    /// an unused id costs.
    slots: Vec<u32>,
    entries: Vec<IdEntry<'a>>,
    /// The decorations of all ids, as linked lists: each has the index of the previous decoration of its id.
    decorations: Vec<(DecorationEntry, Option<u32>)>,
    owner: u32,
}

impl<'a> Ids<'a> {
    pub fn new(bound: u32, expected: usize) -> Self {
        let mut entries = Vec::with_capacity(expected.min(bound as usize) + 1);
        entries.push(BLANK);
        Self { slots: vec![0; bound as usize], entries, decorations: Vec::new(), owner: 0 }
    }

    /// Hides what the previous function defined.
    pub fn enter_function(&mut self) {
        self.owner += 1;
    }

    #[inline]
    fn entry(&self, id: Id) -> &IdEntry<'a> {
        &self.entries[self.slots.get(id as usize).map_or(0, |&slot| slot as usize)]
    }

    #[inline]
    fn entry_mut(&mut self, id: Id) -> Result<&mut IdEntry<'a>> {
        let bound = self.slots.len();
        let Some(slot) = self.slots.get_mut(id as usize) else { fail!("id %{id} is not below the bound {bound}") };
        if *slot == 0 {
            *slot = self.entries.len() as u32;
            self.entries.push(BLANK);
        }
        Ok(&mut self.entries[*slot as usize])
    }

    #[inline]
    pub fn get(&self, id: Id) -> Def {
        let entry = self.entry(id);
        if entry.owner == 0 || entry.owner == self.owner { entry.def } else { Def::Undefined }
    }

    #[inline]
    pub fn define(&mut self, id: Id, def: Def) -> Result<()> {
        let owner = self.owner;
        let entry = self.entry_mut(id)?;
        ensure!(matches!(entry.def, Def::Undefined), "id %{id} is defined twice");
        (entry.def, entry.owner) = (def, owner);
        Ok(())
    }

    #[inline]
    pub fn ty(&self, id: Id) -> Result<TypeId> {
        if let Def::Type(ty) = self.get(id) { Ok(ty) } else { self.mismatch(id, "a type") }
    }

    /// The error for an id that is not the `expected` kind of thing.
    #[cold]
    pub fn mismatch<T>(&self, id: Id, expected: &str) -> Result<T> {
        match self.get(id) {
            Def::Undefined => fail!("id %{id} is not defined here"),
            Def::Unusable(reason) => fail!("id %{id} cannot be used: {reason}"),
            _ => fail!("id %{id} is not {expected}"),
        }
    }

    pub fn set_name(&mut self, id: Id, name: Operands<'a>) -> Result<()> {
        self.entry_mut(id)?.name = Some(name);
        Ok(())
    }

    /// The name from `OpName`, or an empty string.
    pub fn name(&self, id: Id) -> String {
        self.entry(id).name.and_then(|mut name| name.string().ok()).unwrap_or_default()
    }

    pub fn decorate(&mut self, id: Id, decorated: DecorationEntry) -> Result<()> {
        let index = self.decorations.len() as u32;
        let previous = self.entry_mut(id)?.last_decoration.replace(index);
        self.decorations.push((decorated, previous));
        Ok(())
    }

    /// Gives an id, or one of its members, the decorations of a group.
    pub fn apply_group(&mut self, group: Id, id: Id, member: Option<u32>, budget: &mut Budget) -> Result<()> {
        let decorations: Vec<_> = self.decorations(group).collect();
        budget.spend(size_of_val(&decorations[..]))?;
        decorations.into_iter().try_for_each(|decorated| self.decorate(id, DecorationEntry { member, ..decorated }))
    }

    /// The decorations of an id and its members.
    #[inline]
    pub fn decorations(&self, id: Id) -> impl Iterator<Item = DecorationEntry> {
        let link = |index: Option<u32>| index.map(|index| self.decorations[index as usize]);
        std::iter::successors(link(self.entry(id).last_decoration), move |&(_, previous)| link(previous))
            .map(|(decorated, _)| decorated)
    }

    /// The operand of one of an id's own decorations.
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decorations(id).find(|each| each.kind == kind && each.member.is_none()).map(|each| each.value)
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.decoration(id, kind).is_some()
    }
}
