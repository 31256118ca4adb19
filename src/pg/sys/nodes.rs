//! PostgreSQL's lists and trees of nodes.

use pgrx::pg_sys::{self, List, Node, NodeTag};
use std::ffi::c_void;

/// # Safety
///
/// `list` must be null or a list of pointers to `T`, and must outlive the result.
pub(super) unsafe fn items<'a, T: 'a>(list: *mut List) -> impl Iterator<Item = *mut T> + 'a {
    let cells = unsafe {
        list.as_ref().map_or(&[][..], |list| std::slice::from_raw_parts(list.elements, list.length as usize))
    };
    cells.iter().map(|cell| unsafe { cell.ptr_value }.cast())
}

pub(super) fn list(nodes: impl IntoIterator<Item = *mut Node>) -> *mut List {
    // SAFETY: the list is our own, and only stores the pointers.
    nodes.into_iter().fold(std::ptr::null_mut(), |list, node| unsafe { pg_sys::lappend(list, node.cast()) })
}

/// The node as a `T`, if it has that type's `tag`.
///
/// # Safety
///
/// `node` must be null or a node that outlives the result, and `tag` must be that of `T`.
pub(super) unsafe fn cast<'a, T>(node: *mut Node, tag: NodeTag) -> Option<&'a mut T> {
    unsafe { pgrx::is_a(node, tag).then(|| &mut *node.cast()) }
}

/// Every node of a query or an expression, with those of its subqueries and range tables.
///
/// # Safety
///
/// `tree` must be null or have been through parse analysis.
pub(super) unsafe fn descendants(tree: *mut Node) -> Vec<*mut Node> {
    /// It does not descend, so that no error can be raised across it.
    unsafe extern "C-unwind" fn note(node: *mut Node, found: *mut c_void) -> bool {
        let found = unsafe { &mut *found.cast::<Option<Vec<*mut Node>>>() };
        found.take_if(|nodes| nodes.try_reserve(1).is_err());
        found.iter_mut().filter(|_| !node.is_null()).for_each(|nodes| nodes.push(node));
        found.is_none()
    }
    let (mut found, mut next) = (Some(Vec::from_iter((!tree.is_null()).then_some(tree))), 0);
    while let Some(&node) = found.as_ref().and_then(|nodes| nodes.get(next)) {
        next += 1;
        let context = (&raw mut found).cast();
        unsafe {
            match (*node).type_ {
                NodeTag::T_Query => {
                    pg_sys::query_tree_walker(node.cast(), Some(note), context, pg_sys::QTW_EXAMINE_RTES_BEFORE as i32)
                }
                NodeTag::T_RangeTblEntry => false,
                _ => pg_sys::expression_tree_walker(node, Some(note), context),
            };
        }
    }
    found.unwrap_or_else(|| std::alloc::handle_alloc_error(std::alloc::Layout::new::<*mut Node>()))
}
