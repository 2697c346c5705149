//! What the passes and the printer need to know about code. Nothing here changes it.

pub mod barriers;
pub mod calls;
pub mod effects;
pub mod escapes;
pub mod flow;
pub mod formulas;
pub mod isolation;
pub mod needs;
pub mod placement;
pub mod pointer_classes;
pub mod survey;
pub mod targets;
pub mod uniformity;
pub mod variant;
