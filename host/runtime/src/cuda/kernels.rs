//! Having the driver compile kernels, and launching them.

use std::collections::hash_map::Entry;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;

use cust::module::Module as Compiled;
use cust::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as MAX_SHARED;
use cust::sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
use cust::sys::CUlimit_enum::CU_LIMIT_STACK_SIZE;
use cust::sys::{CUmodule, CUstream};
use rustc_hash::FxHashMap;
use warplab_ptx::launch::{Configuration, DEFAULT_STACK_BYTES};
use warplab_ptx::{Module, ValidLaunch};

use super::driver::{self, Checked, LaunchAttribute, LaunchConfig, Status};
use super::opening::Context;
use super::queues;
use crate::backend::{DeviceInfo, Fusing, Handle, ReadyLaunch};
use crate::error::{Error, Result};

pub struct Kernels {
    compiler: Compiler,
    /// By the module's address, which stays its own while it is kept here.
    modules: FxHashMap<usize, Loaded>,
}

struct Compiler {
    device: DeviceInfo,
    fusing: Fusing,
}

struct Loaded {
    module: Arc<Module>,
    compiled: Option<Compiled>,
    /// By where the entry starts in the text.
    kernels: FxHashMap<usize, Kernel>,
}

struct Kernel {
    function: Handle,
    /// The dynamic shared memory that it has been allowed.
    granted_bytes: u32,
}

impl Kernels {
    pub fn new(device: &DeviceInfo, fusing: Fusing) -> Self {
        Self { compiler: Compiler { device: device.clone(), fusing }, modules: Default::default() }
    }

    /// After the first time, this calls no driver.
    pub fn load(&mut self, launch: &ValidLaunch, context: &Context) -> Result<Handle> {
        let (module, place) = (launch.module(), launch.entry().span.start);
        let shared_bytes = launch.configuration().dynamic_shared_bytes;
        let known =
            self.modules.get(&Arc::as_ptr(module).addr()).and_then(|it| it.kernels.get(&place));
        if let Some(kernel) = known.filter(|kernel| kernel.granted_bytes >= shared_bytes) {
            return Ok(kernel.function);
        }
        context.enter()?;
        self.unload_unused()?;
        let Loaded { compiled, kernels, .. } = Loaded::of(module, &mut self.modules);
        let kernel = match kernels.entry(place) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let function = find(self.compiler.compile_once(module, compiled)?, launch)?;
                new.insert(Kernel { function, granted_bytes: 0 })
            }
        };
        if shared_bytes > kernel.granted_bytes {
            let function = ptr::with_exposed_provenance_mut(kernel.function.0);
            // SAFETY: the function belongs to a module that is alive.
            unsafe { driver::cuFuncSetAttribute(function, MAX_SHARED, shared_bytes.cast_signed()) }
                .or_report("grant a kernel its shared memory")?;
            kernel.granted_bytes = shared_bytes;
        }
        Ok(kernel.function)
    }

    /// The address and the size of one of a module's variables.
    pub fn variable(&mut self, module: &Arc<Module>, position: usize) -> Result<(u64, usize)> {
        let name = &module.variables[position].name;
        let lost =
            || Error::Unsupported(format!("the driver has compiled the variable `{name}` away"));
        let symbol = CString::new(name.as_str()).map_err(|_| lost())?;
        let kept = &mut Loaded::of(module, &mut self.modules).compiled;
        let (compiled, mut address, mut room) = (self.compiler.compile_once(module, kept)?, 0, 0);
        // SAFETY: the module is alive, the name ends in a zero, and the driver writes two numbers.
        unsafe {
            driver::cuModuleGetGlobal_v2(&mut address, &mut room, handle(compiled), symbol.as_ptr())
        }
        .or_report("find a variable")
        .map_err(|error| {
            if driver::last_failure() == Status::NOT_FOUND { lost() } else { error }
        })?;
        Ok((address, room))
    }

    /// Those that nobody could launch again.
    fn unload_unused(&mut self) -> Result<()> {
        let is_unused = |loaded: &mut Loaded| Arc::strong_count(&loaded.module) == 1;
        let unused: Vec<_> = self.modules.extract_if(|_, loaded| is_unused(loaded)).collect();
        if unused.is_empty() { Ok(()) } else { queues::synchronize_all() }
    }
}

impl Loaded {
    fn of<'a>(module: &Arc<Module>, all: &'a mut FxHashMap<usize, Self>) -> &'a mut Self {
        let new = || Self { module: module.clone(), compiled: None, kernels: Default::default() };
        all.entry(Arc::as_ptr(module).addr()).or_insert_with(new)
    }
}

impl Compiler {
    fn compile_once<'a>(
        &self,
        module: &Module,
        kept: &'a mut Option<Compiled>,
    ) -> Result<&'a Compiled> {
        let compiled = kept.take().map_or_else(|| self.compile(&module.text), Ok)?;
        Ok(kept.insert(compiled))
    }

    fn compile(&self, ptx: &str) -> Result<Compiled> {
        let text = CString::new(&*self.fusing.apply(ptx))
            .map_err(|_| Error::Invalid("the PTX holds a zero byte".into()))?;
        Compiled::from_ptx_cstr(&text, &[]).map_err(|_| self.explain_refusal(&text))
    }

    /// `cust` drops the compiler's log, so compile the refused text once more to get it.
    fn explain_refusal(&self, ptx: &CStr) -> Error {
        let status = driver::last_failure();
        let mut log = vec![0u8; 8192];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let (mut module, text) = (ptr::null_mut(), ptx.as_ptr().cast());
        // SAFETY: the text ends in a zero, there are two options and two values, and the log
        // outlives the call and is longer than the size given for it.
        unsafe {
            driver::cuModuleLoadDataEx(&mut module, text, 2, &mut options[0], &mut values[0]);
        }
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let DeviceInfo { name, sm, .. } = &self.device;
        let message =
            format!("the driver cannot load this PTX on {name} (sm_{sm}): {status}\n{log}");
        let message = message.trim_end().to_owned();
        match status {
            // The driver calls PTX for a newer GPU invalid too, and only its log tells them apart.
            Status::INVALID_PTX if !log.to_lowercase().contains("target") => {
                Error::Invalid(message)
            }
            _ => Error::Unsupported(message),
        }
    }
}

fn find(compiled: &Compiled, launch: &ValidLaunch) -> Result<Handle> {
    if launch.stack_bytes > DEFAULT_STACK_BYTES {
        // SAFETY: it takes two numbers, and this thread has a context.
        unsafe { driver::cuCtxSetLimit(CU_LIMIT_STACK_SIZE, launch.stack_bytes) }
            .or_report("make room for a kernel's stack")?;
    }
    let function = compiled.get_function(&launch.entry().name).or_report("find the kernel")?;
    Ok(Handle(function.to_raw().expose_provenance()))
}

/// `cust` keeps this to itself, and finds only variables whose size is known when compiling.
fn handle(module: &Compiled) -> CUmodule {
    const { assert!(size_of::<Compiled>() == size_of::<CUmodule>()) };
    // SAFETY: in the one version of `cust` that we allow, the handle is the struct's only field.
    unsafe { std::mem::transmute_copy(module) }
}

pub fn launch(launch: &ReadyLaunch, stream: CUstream) -> Result<()> {
    let Configuration { grid, cluster, block, dynamic_shared_bytes: shared_bytes } =
        launch.valid.configuration();
    let mut attributes = Vec::new();
    if launch.starts_early && launch.valid.entry().waits_for_prior_grid {
        attributes.push(LaunchAttribute::START_EARLY);
    }
    if cluster != [1; 3] {
        attributes.push(LaunchAttribute::cluster(cluster));
    }
    if launch.valid.is_cooperative {
        attributes.push(LaunchAttribute::COOPERATIVE);
    }
    let (attribute_count, attributes) = (attributes.len() as u32, attributes.as_ptr());
    let config = LaunchConfig { grid, block, shared_bytes, stream, attributes, attribute_count };
    let mut args: Vec<*mut c_void> =
        launch.each_parameter().map(|it| it.as_ptr().cast_mut().cast()).collect();
    let function = ptr::with_exposed_provenance_mut(launch.kernel.0);
    // SAFETY: the launch keeps its module loaded, and its arguments were matched to the kernel's
    // parameters. The driver copies them and the attributes before it returns.
    let status = unsafe {
        let (args, extra, [x, y, z], [tx, ty, tz]) =
            (args.as_mut_ptr(), ptr::null_mut(), grid, block);
        match attribute_count {
            0 => driver::cuLaunchKernel(
                function,
                x,
                y,
                z,
                tx,
                ty,
                tz,
                shared_bytes,
                stream,
                args,
                extra,
            ),
            _ => driver::cuLaunchKernelEx(&config, function, args, extra),
        }
    };
    status.or_report("launch the kernel")
}
