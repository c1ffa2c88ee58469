//! Hadoop's `AccessControlList`.

use std::collections::HashSet;

use super::items;

pub(super) enum Acl {
    Everyone,
    Named { users: HashSet<String>, groups: HashSet<String> },
}

/// Every name under which a rule may know a caller. A principal that was not proved goes by its short name too.
pub(super) struct Names {
    pub user: Vec<String>,
    pub real_user: Vec<String>,
    pub groups: Vec<String>,
}

impl Acl {
    /// Refuses what Hadoop would read otherwise than its author can have meant.
    pub(super) fn parse(text: &str, has_mapping: bool) -> Result<Self, String> {
        let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
        if (users.ends_with(',') || users.contains('\n')) && !groups.trim_ascii().is_empty() {
            return Err(format!("{text:?} has a space among its users, but all after the first space are groups"));
        }
        if users.trim_ascii() == "*" || groups.trim_ascii() == "*" {
            return Ok(Self::Everyone);
        }
        let (users, groups) = (names(users)?, names(groups)?);
        if !groups.is_empty() && !has_mapping {
            return Err(format!("{text:?} names groups, but there is no `groups` mapping"));
        }
        Ok(Self::Named { users, groups })
    }

    pub(super) fn has(&self, caller: Option<&Names>) -> bool {
        let Self::Named { users, groups } = self else { return true };
        caller.is_some_and(|caller| {
            caller.user.iter().any(|name| users.contains(name) && !name.starts_with('~'))
                || caller.real_user.iter().any(|real| users.contains(&format!("~{real}")))
                || caller.groups.iter().any(|group| groups.contains(group))
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Named { users, groups } if users.is_empty() && groups.is_empty())
    }
}

fn names(list: &str) -> Result<HashSet<String>, String> {
    let is_hidden = |character: char| character.is_control() || matches!(character, '\u{a0}' | '\u{feff}');
    let name = |name: &str| match name {
        _ if name.contains('*') => Err(format!("{name:?} is no name, and * must stand alone")),
        _ if name.contains(is_hidden) => Err(format!("{name:?} has a character that does not show")),
        _ => Ok(name.to_owned()),
    };
    items(list).map(name).collect()
}
