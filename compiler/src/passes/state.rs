//! What the passes work on.

use crate::Result;
use crate::analysis::formulas::Term;
use crate::analysis::survey::Survey;
use crate::frontend::flang::descriptors;
use crate::llvm::{Function, Module};
use ompzc_loader::opencl_image::bounds::{Checks, FIRST_VARIABLE, Site};
use ompzc_loader::opencl_image::{Shape, Unpacked};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// The linked device code.
pub struct Program {
    pub module: Module,
    /// The device runtime's functions.
    pub(super) runtime: HashSet<String>,
    /// Each has a function of its name, which takes the region's arguments.
    pub kernels: Vec<(String, Survey)>,
    /// The variables that the host may name.
    pub exported: HashSet<String>,
    /// By kernel.
    pub descriptors: HashMap<String, Vec<Unpacked>>,
    /// Present if its kernels are to check their accesses.
    pub checks: Option<Rc<RefCell<Numbering>>>,
}

/// The numbers by which all of an image's variants report a bad access.
#[derive(Default)]
pub struct Numbering {
    pub tables: Checks,
    sites: HashMap<Site, u64>,
}

impl Numbering {
    /// They start at 1.
    pub(super) fn site(&mut self, site: Site) -> u64 {
        *self.sites.entry(site).or_insert_with_key(|site| {
            self.tables.sites.push(site.clone());
            self.tables.sites.len() as u64
        })
    }

    pub(super) fn variable(&mut self, name: String, bytes: u64) -> u64 {
        let known = &mut self.tables.variables;
        let index = known.iter().position(|it| it.0 == name).unwrap_or(known.len());
        known.extend((index == known.len()).then_some((name, bytes)));
        FIRST_VARIABLE + index as u64
    }
}

/// A shape, and whether its loops are arranged for CPUs alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub shape: Shape,
    pub is_for_cpu: bool,
    pub checks_bounds: bool,
}

pub struct Lowering {
    pub module: Module,
    pub target: Target,
    /// A pass drops those that turn out not to suit the target.
    pub drafts: Vec<Draft>,
    /// Their kernels' names, and why, in words for users.
    pub dropped: Vec<(String, &'static str)>,
    /// The module as it was before vectorising, if that changed it.
    pub scalar: Option<Module>,
    pub(super) numbering: Rc<RefCell<Numbering>>,
}

/// One kernel on its way to a variant.
pub struct Draft {
    pub name: String,
    pub entry: Function,
    /// Stand in for the entry while the state machine's parts are apart.
    pub(super) parts: Option<Parts>,
    /// The second launch of a reduction across teams.
    pub finish: Option<Function>,
    /// One work-item runs all the threads of a team.
    pub loops_over_threads: bool,
    pub extents: Vec<Term>,
    pub threads: Option<Term>,
    pub stack_bytes: Option<Term>,
}

/// A target region cut in two. Each part takes the region's arguments, and then those of its step
/// intrinsic.
#[derive(Clone, Copy)]
pub struct Parts {
    /// What thread 0 runs alone.
    pub sequential: Function,
    /// Runs one of the outermost parallel regions, by its number.
    pub regions: Function,
}

impl Program {
    pub(super) fn set_roots(&mut self, roots: Vec<Function>) {
        self.kernels = roots.into_iter().map(|root| (root.name(), Survey::default())).collect();
    }

    pub(super) fn roots(&self) -> Vec<Function> {
        self.kernels.iter().filter_map(|(name, _)| self.module.function(name)).collect()
    }

    pub(super) fn unpack_descriptors(&mut self) -> Result<()> {
        let roots = self.roots().into_iter();
        self.descriptors = roots.map(|root| (root.name(), descriptors::unpack(root))).collect();
        Ok(())
    }

    pub(super) fn survey(&mut self) -> Result<()> {
        // The runtime calls that are left say what the program asks, so dead ones must go first.
        self.module.run_passes("function(sroa,simplifycfg),globaldce")?;
        for (root, (_, survey)) in self.roots().into_iter().zip(&mut self.kernels) {
            *survey = Survey::of(root, &self.runtime)?;
        }
        Ok(())
    }
}

impl Lowering {
    pub(super) fn keep(&mut self, suits: impl Fn(&mut Draft) -> bool, why_not: &'static str) {
        let unsuited = self.drafts.extract_if(.., |draft| !suits(draft));
        self.dropped.extend(unsuited.map(|draft| (draft.name, why_not)));
    }

    /// The functions that a work-item's state belongs to.
    pub(super) fn roots(&self) -> Vec<Function> {
        self.drafts.iter().flat_map(Draft::roots).collect()
    }
}

impl Draft {
    pub(super) fn roots(&self) -> Vec<Function> {
        let main =
            self.parts.map_or(vec![self.entry], |parts| vec![parts.sequential, parts.regions]);
        main.into_iter().chain(self.finish).collect()
    }
}
