//! The folder in which PyTorch's `load()` builds, and the locks that killed builds have left there.

use std::path::PathBuf;

use super::Packages;
use crate::advice::{Error, Remedy};
use crate::sys::{Environment, glob, processes, read_text, text};

const FOLDER_VARIABLE: &str = "TORCH_EXTENSIONS_DIR";

pub fn extensions_folder(environment: &Environment) -> Option<PathBuf> {
    let usual = || {
        let caches = environment.absolute_path("XDG_CACHE_HOME").or_else(|| Some(environment.home()?.join(".cache")));
        Some(caches?.join("torch_extensions"))
    };
    dunce::canonicalize(environment.get(FOLDER_VARIABLE).map(PathBuf::from).or_else(usual)?).ok()
}

impl Packages {
    /// A build keeps its lock open. We never remove one, since a build on another machine may share the folder.
    pub fn abandoned_locks(&self, environment: &Environment) -> Option<Error> {
        let (torch, root) = (self.torch_folder()?, extensions_folder(environment)?);
        // In its usual place, each Python and build of PyTorch has a folder of its own.
        let cuda = self.pytorch().map_or("cpu".to_owned(), |it| format!("cu{}{}", it.cuda.major, it.cuda.minor));
        let own = format!("py3{}*_{cuda}/*/lock", self.installer.platform.minor?);
        let mut locks = [glob(&root, "*/lock"), glob(&root, &own)].concat();
        // A newer PyTorch has the system lock the file, which is harmless once its build has ended.
        if locks.is_empty() || !read_text(torch.join("utils/cpp_extension.py")).contains("FileBaton(") {
            return None;
        }
        let open = processes::open_files();
        locks.retain(|lock| lock.is_file() && !open.contains(lock));
        let names = text::list(locks.iter().map(text::of), " and ");
        let error = Error::new(format!(
            "PyTorch's load() would wait for ever for {names}, which a killed build has left, unless another machine \
             is building there now"
        ));
        (!locks.is_empty()).then(|| error.hint(Remedy::Remove(locks)))
    }
}
