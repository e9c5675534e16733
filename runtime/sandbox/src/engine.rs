//! The wasmtime engine and its pool of instances.

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::error::LoadError;

/// What one component instance may be made of. A Python one has about twenty core instances.
pub(crate) const MAX_MEMORIES: u32 = 4;
pub(crate) const MAX_TABLES: u32 = 16;
pub(crate) const MAX_CORE_INSTANCES: u32 = 256;
const MAX_TABLE_ELEMENTS: usize = 200_000;

/// How memories are laid out. Compiled code depends on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    /// 4 GiB of address space each, reserved up front, which needs no bounds checks.
    Pooled,
    /// For machines that refuse so much address space.
    OnDemand,
}

/// The settings that the compiler process shares with the daemon.
pub(crate) fn config(layout: Layout) -> Config {
    let mut config = Config::new();
    config.consume_fuel(true).epoch_interruption(true);
    config.concurrency_support(false).wasm_gc(false).shared_memory(false);
    // Backtraces of traps do not need native unwind info, which is a tenth of every compiled addon.
    config.native_unwind_info(false);
    // Python and JavaScript watch a stack in their own memory, and must reach its end before this one's. Host
    // calls run on what the guest leaves. Zeroing gives back the pages that a deep recursion has touched.
    config.max_wasm_stack(32 << 20).async_stack_size(34 << 20).async_stack_zeroing(true);
    if layout == Layout::OnDemand {
        config.memory_reservation(0).memory_guard_size(64 << 10);
    }
    config
}

/// An engine with room for `instances` at once.
pub(crate) fn start(instances: u32, max_memory: u64) -> Result<(Engine, Layout), LoadError> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances).total_stacks(instances);
    pool.total_core_instances(instances.saturating_mul(MAX_CORE_INSTANCES));
    pool.total_memories(instances.saturating_mul(MAX_MEMORIES));
    pool.total_tables(instances.saturating_mul(MAX_TABLES));
    pool.max_core_instances_per_component(MAX_CORE_INSTANCES);
    pool.max_memories_per_component(MAX_MEMORIES).max_memories_per_module(MAX_MEMORIES);
    pool.max_tables_per_component(MAX_TABLES).max_tables_per_module(MAX_TABLES);
    pool.table_elements(MAX_TABLE_ELEMENTS);
    pool.linear_memory_keep_resident(2 << 20).table_keep_resident(64 << 10).pagemap_scan(Enabled::Auto);
    pool.async_stack_keep_resident(64 << 10).max_unused_warm_slots(32);

    match Engine::new(config(Layout::Pooled).allocation_strategy(pool)) {
        Ok(engine) => Ok((engine, Layout::Pooled)),
        Err(cause) => {
            tracing::warn!("no address space for a pool of instances, so calls will be slower: {cause:#}");
            Engine::new(config(Layout::OnDemand).memory_reservation_for_growth(max_memory.min(64 << 20)))
                .map(|engine| (engine, Layout::OnDemand))
                .map_err(|cause| LoadError::Engine(format!("{cause:#}")))
        }
    }
}
