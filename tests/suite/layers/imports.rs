//! Which file of a crate uses items of which other.
//!
//! A name is followed through re-exports to the file that defines it. So a parent that only declares
//! and re-exports its children is used by nobody. Code under `#[cfg(test)]` does not count.

use proc_macro2::{Spacing, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

/// A path's segments. A module is known by its path from the crate's root.
type Segments = Vec<String>;

/// For each pair of user and used, one of the paths that make it so.
pub type Imports = BTreeMap<(Place, Place), String>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: PathBuf,
    /// The child of the crate's root that the file lies in; `None` for the root's own file.
    pub top_module: Option<String>,
}

#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    imported: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path in its imports, code and macro calls.
    paths: BTreeSet<Segments>,
    macros_called: BTreeSet<String>,
}

#[derive(Default)]
struct Crate(BTreeMap<Segments, (Place, Module)>);

pub fn of_crate(root: &Path) -> Imports {
    let mut all = Crate::default();
    let place = Place { file: root.into(), top_module: None };
    all.add(Vec::new(), place, root.parent().unwrap(), &parse(root));
    let mut imports = Imports::new();
    for (name, (user, module)) in &all.0 {
        let mut note = |definer: &Segments, path: String| {
            let used = &all.0[definer].0;
            if used != user {
                imports.entry((user.clone(), used.clone())).or_insert(path);
            }
        };
        for path in &module.paths {
            if let Some(Target::Item(definer)) = all.resolve(name, path, false) {
                note(&definer, path.join("::"));
            }
        }
        for glob in &module.globs {
            match all.resolve(name, glob, true) {
                Some(Target::Item(it) | Target::Module(it)) if !all.0[&it].1.defined.is_empty() => {
                    note(&it, glob.join("::") + "::*");
                }
                _ => {}
            }
        }
        // A parent's `macro_rules!` is in scope with no import.
        for called in module.macros_called.iter().filter(|it| !module.defined.contains(*it)) {
            let mut parents = (0..name.len()).map(|depth| name[..depth].to_vec());
            if let Some(parent) = parents.find(|it| all.0[it].1.defined.contains(called)) {
                note(&parent, called.clone());
            }
        }
    }
    imports
}

fn parse(file: &Path) -> Vec<Item> {
    let text = std::fs::read_to_string(file).unwrap_or_else(|why| panic!("{file:?}: {why}"));
    syn::parse_file(&text).unwrap_or_else(|why| panic!("{file:?}: {why}")).items
}

enum Target {
    Module(Segments),
    /// Anything else, in this module.
    Item(Segments),
}

impl Crate {
    /// `folder` holds the files of the module's children.
    fn add(&mut self, name: Segments, place: Place, folder: &Path, items: &[Item]) {
        let mut module = Module::default();
        for item in items.iter().filter(|item| !is_for_tests(item)) {
            let Item::Mod(child) = item else {
                module.defined.extend(defined_name(item));
                module.visit_item(item);
                continue;
            };
            let child_name = [&name[..], &[child.ident.to_string()]].concat();
            let folder = folder.join(child.ident.to_string());
            if let Some((_, items)) = &child.content {
                self.add(child_name, place.clone(), &folder, items);
                continue;
            }
            let file = Some(folder.with_extension("rs")).filter(|file| file.exists());
            let file = file.unwrap_or_else(|| folder.join("mod.rs"));
            let (items, top_module) = (parse(&file), child_name.first().cloned());
            self.add(child_name, Place { file, top_module }, &folder, &items);
        }
        self.0.insert(name, (place, module));
    }

    /// `None` for what is not the crate's: another crate's item, or a local variable.
    fn resolve(&self, from: &[String], path: &[String], as_module: bool) -> Option<Target> {
        let mut at = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let as_module = as_module || index + 1 < path.len();
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ => match self.look_up(&at, segment, as_module) {
                    Some(Target::Module(module)) => at = module,
                    // A macro may have defined it.
                    None if index > 0 && !self.0[&at].1.imported.contains_key(segment) => {
                        return Some(Target::Item(at));
                    }
                    other => return other,
                },
            }
        }
        Some(Target::Module(at))
    }

    /// Whether a path that starts so stays in the crate, with no import to follow.
    fn is_own(&self, at: &[String], start: &str) -> bool {
        ["crate", "super", "self"].contains(&start)
            || self.0.contains_key(&[at, &[start.to_owned()]].concat())
    }

    /// A function may have the name of a module, so `as_module` says which is meant.
    fn look_up(&self, at: &[String], name: &str, as_module: bool) -> Option<Target> {
        let (module, child) = (&self.0[at].1, [at, &[name.to_owned()]].concat());
        let is_child = self.0.contains_key(&child);
        // `use name::name` of another crate must not be followed for ever.
        let imported = module.imported.get(name).filter(|path| is_child || path[0] != name);
        match imported {
            _ if is_child && as_module => Some(Target::Module(child)),
            _ if module.defined.contains(name) => Some(Target::Item(at.to_vec())),
            Some(path) if path.len() > 1 => self.resolve(at, path, as_module),
            _ if is_child => Some(Target::Module(child)),
            _ => module.globs.iter().filter(|glob| self.is_own(at, &glob[0])).find_map(|glob| {
                let Target::Module(source) = self.resolve(at, glob, true)? else { return None };
                self.0[&source].1.defined.contains(name).then_some(Target::Item(source))
            }),
        }
    }
}

fn defined_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(it) => &it.ident,
        Item::Enum(it) => &it.ident,
        Item::Fn(it) => &it.sig.ident,
        Item::Macro(it) => it.ident.as_ref()?,
        Item::Static(it) => &it.ident,
        Item::Struct(it) => &it.ident,
        Item::Trait(it) => &it.ident,
        Item::Type(it) => &it.ident,
        Item::Union(it) => &it.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn is_for_tests(item: &Item) -> bool {
    let attributes: &[Attribute] = match item {
        Item::Const(it) => &it.attrs,
        Item::Fn(it) => &it.attrs,
        Item::Impl(it) => &it.attrs,
        Item::Mod(it) => &it.attrs,
        Item::Use(it) => &it.attrs,
        _ => &[],
    };
    let lists = attributes.iter().filter_map(|it| it.meta.require_list().ok());
    lists.filter(|list| list.path.is_ident("cfg")).any(|list| {
        let condition = list.tokens.to_string().replace(' ', "");
        condition == "test" || condition.starts_with("all(test,")
    })
}

impl Module {
    fn import(&mut self, prefix: &[String], tree: &UseTree) {
        let extended = |name: &syn::Ident| match name == "self" {
            true => prefix.to_vec(),
            false => [prefix, &[name.to_string()]].concat(),
        };
        let (path, alias) = match tree {
            UseTree::Path(it) => {
                return self.import(&[prefix, &[it.ident.to_string()]].concat(), &it.tree);
            }
            UseTree::Group(it) => return it.items.iter().for_each(|it| self.import(prefix, it)),
            UseTree::Glob(_) => return self.globs.push(prefix.to_vec()),
            UseTree::Name(it) => (extended(&it.ident), None),
            UseTree::Rename(it) => (extended(&it.ident), Some(it.rename.to_string())),
        };
        self.imported.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.paths.insert(path);
    }
}

impl<'ast> Visit<'ast> for Module {
    fn visit_item_use(&mut self, item: &'ast syn::ItemUse) {
        self.import(&[], &item.tree);
    }

    /// `pub(in crate::x)` uses nothing of `x`.
    fn visit_visibility(&mut self, _: &'ast syn::Visibility) {}

    fn visit_path(&mut self, path: &'ast syn::Path) {
        if path.leading_colon.is_none() {
            self.paths.insert(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        self.macros_called.extend(call.path.get_ident().map(ToString::to_string));
        self.visit_path(&call.path);
        paths_in(call.tokens.clone(), &mut self.paths);
    }
}

/// A macro's arguments have no grammar, so this takes every run of `name::name`.
fn paths_in(tokens: TokenStream, paths: &mut BTreeSet<Segments>) {
    let (mut path, mut colons) = (Segments::new(), 0);
    for token in tokens {
        match token {
            TokenTree::Punct(it) if it.as_char() == ':' => {
                colons += usize::from(colons == 1 || it.spacing() == Spacing::Joint);
                continue;
            }
            TokenTree::Ident(name) if colons == 2 => path.push(name.to_string()),
            other => {
                paths.extend(Some(std::mem::take(&mut path)).filter(|path| path.len() > 1));
                match other {
                    TokenTree::Ident(name) => path.push(name.to_string()),
                    TokenTree::Group(group) => paths_in(group.stream(), paths),
                    _ => {}
                }
            }
        }
        colons = 0;
    }
    paths.extend(Some(path).filter(|path| path.len() > 1));
}
