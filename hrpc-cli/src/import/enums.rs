//! Renames enum values that clash.
//!
//! A value's name belongs to its enum's package, and two files of YARN each have a `hadoop.yarn.NORMAL`. Java never
//! compares them, but `protoc` would refuse a set with both. Only a value's number goes on the wire.

use heck::ToShoutySnakeCase;
use prost_reflect::{DescriptorPool, DynamicMessage, Value};

use super::set::children;

pub(super) struct Renamed {
    /// Its enum's full name, after a dot, as a field's type has it.
    pub owner: String,
    pub old: String,
    pub new: String,
}

/// Gives each value in `file` whose name `pool` has already a prefix of its enum's name, which prost strips again.
pub(super) fn rename_clashes(file: &mut DynamicMessage, pool: &DescriptorPool) -> Vec<Renamed> {
    let package = text(file, "package");
    let others = pool.all_enums().filter(|it| it.package_name() == package && it.parent_message().is_none());
    let others = Vec::from_iter(others);
    let mut renamed = Vec::new();
    for declared in children(file, "enum_type") {
        let name = text(declared, "name");
        for value in children(declared, "value") {
            let old = text(value, "name");
            if others.iter().any(|other| other.get_value_by_name(&old).is_some()) {
                let new = format!("{}_{old}", name.to_shouty_snake_case());
                value.set_field_by_name("name", Value::String(new.clone()));
                let owner = if package.is_empty() { format!(".{name}") } else { format!(".{package}.{name}") };
                renamed.push(Renamed { owner, old, new });
            }
        }
    }
    renamed
}

/// Makes the defaults in a file, or in a message, follow the new names.
pub(super) fn update_defaults(scope: &mut DynamicMessage, renamed: &[&Renamed]) {
    for list in ["field", "extension"] {
        for field in children(scope, list) {
            let (owner, old) = (text(field, "type_name"), text(field, "default_value"));
            if let Some(value) = renamed.iter().find(|value| value.owner == owner && value.old == old) {
                field.set_field_by_name("default_value", Value::String(value.new.clone()));
            }
        }
    }
    for list in ["message_type", "nested_type"] {
        children(scope, list).for_each(|message| update_defaults(message, renamed));
    }
}

fn text(message: &DynamicMessage, field: &str) -> String {
    message.get_field_by_name(field).and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}
