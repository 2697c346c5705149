//! Generates `ompzc_plugin.h` from the plugin crate. `UPDATE_EXPECT=1` rewrites the header.
//!
//! C gets every `#[repr(C)]` struct, coded enum and flag, and each constant that has a
//! `#[doc(alias)]`. An alias is also how an item or field gets a C name other than the usual one.

use heck::{ToShoutySnakeCase, ToSnakeCase};
use ompzc_tests::repository;
use quote::ToTokens;
use std::collections::{BTreeSet, HashMap};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Expr, Item, ItemStruct, Lit, Token, Type};

const HEADER: &str = "plugin-api/include/ompzc_plugin.h";
/// In C their fields stand directly in the struct that holds them.
const FLATTENED: [&str; 2] = ["Header", "Geometry"];

const START: &str = r#"/* The interface between the ompzc runtime and a device plugin. docs/plugins.md has the rules that the
 * types cannot say. Generated from plugin-api/src by tests/suite/plugin_header.rs; do not edit. */
#ifndef OMPZC_PLUGIN_H
#define OMPZC_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
"#;

const END: &str = r#"
/* The one symbol that a plugin exports. */
const ompzc_plugin *ompzc_plugin_table(void);

#ifdef __cplusplus
}
#endif

#endif
"#;

fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}

fn alias(attributes: &[Attribute]) -> Option<String> {
    let mut lists = attributes.iter().filter(|it| it.path().is_ident("doc"));
    let pair = lists.find_map(|it| it.parse_args::<syn::MetaNameValue>().ok())?;
    Some(text(&pair.value).trim_matches('"').to_owned())
}

fn comment(attributes: &[Attribute], indent: &str) -> String {
    let line = |attribute: &Attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
        _ => None,
    };
    let lines: Vec<_> = attributes.iter().filter_map(line).collect();
    let body = lines.join(&format!("\n{indent} *")).replace("[`", "`").replace("`]", "`");
    if body.is_empty() { body } else { format!("{indent}/*{body} */\n") }
}

fn enumeration<'a>(
    attributes: &[Attribute],
    constants: impl Iterator<Item = (&'a [Attribute], &'a syn::Ident, &'a Expr)>,
) -> String {
    let lines = constants.map(|(attributes, name, value)| {
        let usual = || format!("OMPZC_{}", name.to_string().to_shouty_snake_case());
        let name = alias(attributes).unwrap_or_else(usual);
        format!("{}  {name} = {}", comment(attributes, "  "), text(value))
    });
    format!(
        "\n{}enum {{\n{}\n}};\n",
        comment(attributes, ""),
        lines.collect::<Vec<_>>().join(",\n")
    )
}

/// The body of `bitflags!`: `pub struct Name: u32 { const FLAG = value; }`.
fn flags(input: ParseStream<'_>) -> syn::Result<String> {
    let attributes = input.call(Attribute::parse_outer)?;
    while !input.peek(syn::token::Brace) {
        input.parse::<proc_macro2::TokenTree>()?;
    }
    let (body, mut all);
    syn::braced!(body in input);
    all = Vec::new();
    while !body.is_empty() {
        let attributes = body.call(Attribute::parse_outer)?;
        body.parse::<Token![const]>()?;
        let (name, _, value) = (body.parse()?, body.parse::<Token![=]>()?, body.parse()?);
        body.parse::<Token![;]>()?;
        all.push((attributes, name, value));
    }
    Ok(enumeration(&attributes, all.iter().map(|it| (&it.0[..], &it.1, &it.2))))
}

/// The `#[repr(C)]` structs, by name.
struct Structs<'a>(HashMap<String, &'a ItemStruct>);

fn is_for_c(item: &ItemStruct) -> bool {
    item.attrs.iter().any(|it| text(&it.meta).replace(' ', "") == "repr(C)")
}

impl Structs<'_> {
    fn c_name(&self, name: &str) -> String {
        alias(&self.0[name].attrs).unwrap_or_else(|| format!("ompzc_{}", name.to_snake_case()))
    }

    /// C's declaration of `name`, which may be empty.
    fn declare(&self, kind: &Type, name: &str) -> String {
        let pointer = |target, is_constant| {
            let declaration = self.declare(target, &format!("*{name}"));
            if is_constant { format!("const {declaration}") } else { declaration }
        };
        let last = match kind {
            Type::Reference(it) => return pointer(&it.elem, it.mutability.is_none()),
            Type::Ptr(it) => return pointer(&it.elem, text(it).starts_with("* const")),
            Type::FnPtr(it) => return self.function(it, name),
            Type::Path(it) => it.path.segments.last().unwrap(),
            _ => panic!("C has no {}", text(kind)),
        };
        let base = match last.ident.to_string().as_str() {
            "Option" => {
                let syn::PathArguments::AngleBracketed(it) = &last.arguments else { panic!() };
                return self.declare(&syn::parse2(it.args[0].to_token_stream()).unwrap(), name);
            }
            "Handle" => return format!("void *{name}"),
            "Status" => return format!("ompzc_failure *{name}"),
            "usize" => "size_t".into(),
            "i32" => "int32_t".into(),
            unsigned @ ("u8" | "u32" | "u64") => format!("uint{}_t", &unsigned[1..]),
            other => self.c_name(other),
        };
        format!("{base} {name}").trim_end().into()
    }

    fn function(&self, function: &syn::TypeFnPtr, name: &str) -> String {
        let parameters = function.inputs.iter().map(|it| {
            self.declare(&it.ty, &it.name.as_ref().map_or(String::new(), |name| text(&name.0)))
        });
        let rest = format!("(*{name})({})", parameters.collect::<Vec<_>>().join(", "));
        match &function.output {
            syn::ReturnType::Type(_, result) => self.declare(result, &rest),
            syn::ReturnType::Default => format!("void {rest}"),
        }
    }

    fn fields(&self, item: &ItemStruct) -> String {
        let line = |field: &syn::Field| {
            if FLATTENED.contains(&text(&field.ty).as_str()) {
                return self.fields(self.0[&text(&field.ty)]);
            }
            let name = alias(&field.attrs).unwrap_or_else(|| text(&field.ident));
            let mut declaration = self.declare(&field.ty, &name);
            if item.ident == "Text" {
                declaration = declaration.replace("uint8_t", "char");
            }
            format!("{}  {declaration};\n", comment(&field.attrs, "  "))
        };
        item.fields.iter().map(line).collect()
    }

    fn item(&self, item: &Item) -> Option<String> {
        Some(match item {
            Item::Const(it) => {
                let (comment, name) = (comment(&it.attrs, ""), alias(&it.attrs)?);
                format!("\n{comment}#define {name} {}\n", text(&it.expr))
            }
            Item::Impl(it) => {
                let constants = it.items.iter().filter_map(|item| match item {
                    syn::ImplItem::Const(it) if alias(&it.attrs).is_some() => {
                        Some((&it.attrs[..], &it.ident, &it.expr))
                    }
                    _ => None,
                });
                constants.clone().next().map(|_| enumeration(&[], constants))?
            }
            Item::Macro(it) if it.mac.path.is_ident("coded_enum") => {
                let it: syn::ItemEnum = it.mac.parse_body().unwrap();
                let variants = it.variants.iter();
                let constants = variants
                    .map(|it| (&it.attrs[..], &it.ident, &it.discriminant.as_ref().unwrap().1));
                enumeration(&it.attrs, constants)
            }
            Item::Macro(it) if text(&it.mac.path).ends_with("bitflags") => {
                flags.parse2(it.mac.tokens.clone()).unwrap()
            }
            Item::Struct(it) if is_for_c(it) && !FLATTENED.contains(&text(&it.ident).as_str()) => {
                let (comment, name) = (comment(&it.attrs, ""), self.c_name(&text(&it.ident)));
                format!("\n{comment}typedef struct {{\n{}}} {name};\n", self.fields(it))
            }
            _ => return None,
        })
    }
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

#[test]
fn the_header_is_what_the_crate_declares() {
    let files = ["plugin-api/src/types.rs", "plugin-api/src/abi.rs"].map(read);
    let items: Vec<_> = files.iter().flat_map(|it| syn::parse_file(it).unwrap().items).collect();
    let structs = items.iter().filter_map(|item| match item {
        Item::Struct(it) if is_for_c(it) => Some((text(&it.ident), it)),
        _ => None,
    });
    let structs = Structs(structs.collect());
    let body: String = items.iter().filter_map(|item| structs.item(item)).collect();
    expect_test::expect_file![repository().join(HEADER)].assert_eq(&[START, &body, END].concat());
}

#[test]
fn the_header_keeps_every_name_of_its_first_release() {
    let [first, today] = ["tests/stored/plugin-table-1/ompzc_plugin.h", HEADER].map(|path| {
        let comments = regex::Regex::new(r"(?s)/\*.*?\*/").unwrap();
        let code = comments.replace_all(&read(path), "").into_owned();
        let words = code.split(|it: char| !it.is_alphanumeric() && it != '_');
        words.map(str::to_owned).collect::<BTreeSet<_>>()
    });
    assert_eq!(&first - &today, BTreeSet::new());
}
