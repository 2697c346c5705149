//! OMPT's device, target, data-operation and submit callbacks (OpenMP 5.1, 4.5.2), and its device
//! tracing (4.6.2).

mod buffers;
mod connection;
mod devices;
mod records;
mod tool;
mod tracing_api;

pub use devices::connect;
pub use tool::Tool;
