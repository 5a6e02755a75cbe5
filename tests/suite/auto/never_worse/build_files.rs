//! Writes a project's rules in the language of its build tool.

use super::project::{Arch, Project, Rule, Tool};

/// Each file's name and text.
pub fn of(project: &Project) -> Vec<(&'static str, String)> {
    match project.tool {
        Tool::Make => vec![("Makefile", makefile(project))],
        Tool::Ninja => vec![("build.ninja", project.rules("").iter().enumerate().map(ninja_edge).collect())],
        Tool::CMake => vec![("CMakeLists.txt", cmake_lists(project))],
        Tool::Script => vec![("build.sh", script(project))],
        Tool::Pip => {
            let system = "[build-system]\nrequires = []\nbuild-backend = 'tiny_backend'\nbackend-path = ['.']\n";
            vec![
                ("pyproject.toml", format!("{system}[project]\nname = 'op'\nversion = '1'\n")),
                ("tiny_backend.py", include_str!("../../../data/tiny_backend.py").into()),
                ("name", "op".into()),
                ("recipe.py", "import subprocess\nsubprocess.check_call(['sh', 'build.sh'])\n".into()),
                ("build.sh", script(project) + "cp lib.a results.txt out\n"),
                ("requirements.txt", ".\n".into()),
            ]
        }
    }
}

/// `O` names the folder of the built files.
fn makefile(project: &Project) -> String {
    let rules = project.rules("$O/");
    let text_of = |rule: &Rule| {
        let recipe = rule.recipe.replace('$', "$$").replace("$$O/", "$O/");
        format!("{}: {} | $O\n\t{recipe}\n", rule.target, rule.inputs.join(" "))
    };
    let targets: Vec<&str> = rules.iter().map(|rule| rule.target.as_str()).collect();
    let install = "echo install >>\"$$RECIPES_RUN\" && mkdir -p installed && cp $O/lib.a $O/results.txt installed";
    let rules: String = rules.iter().map(text_of).collect();
    format!("O = obj\nall: {}\ninstall: all\n\t{install}\n$O:\n\tmkdir $O\n{rules}", targets.join(" "))
}

fn ninja_edge((number, rule): (usize, &Rule)) -> String {
    let (recipe, inputs) = (rule.recipe.replace('$', "$$"), rule.inputs.join(" "));
    format!("rule r{number}\n  command = {recipe}\nbuild {}: r{number} {inputs}\n", rule.target)
}

fn cmake_lists(project: &Project) -> String {
    let in_source = |file: &str| format!("${{CMAKE_SOURCE_DIR}}/{file} ");
    let rules = project.rules("");
    let command = |rule: &Rule| {
        let inputs: String = rule.inputs.iter().map(|input| in_source(input)).collect();
        format!(
            "add_custom_command(OUTPUT {} DEPENDS {inputs} COMMAND sh -c [[{}]] WORKING_DIRECTORY {} VERBATIM)\n",
            in_source(&rule.target),
            rule.recipe,
            in_source("")
        )
    };
    let gpu = match project.arch {
        Arch::WithPtx => "75",
        Arch::Fixed => "75-real",
        Arch::Both => "75-real 86-real",
        Arch::Detected => "$ENV{MOCK_GPUS}-real",
    };
    format!(
        "cmake_minimum_required(VERSION 3.20)\nset(CMAKE_CUDA_ARCHITECTURES {gpu} CACHE STRING \"\")\nproject(p CUDA)\n\
         set(NOTE none CACHE STRING \"\")\nfile(WRITE {} ${{NOTE}})\nadd_library(kernels STATIC {}.cu)\n\
         {}add_custom_target(others ALL DEPENDS {})\nadd_dependencies(others kernels)\n",
        in_source("note.txt"),
        project.kernels.join(".cu "),
        rules.iter().map(command).collect::<String>(),
        rules.iter().map(|rule| in_source(&rule.target)).collect::<String>()
    )
}

/// The script skips a target that is newer than its inputs, as setuptools does.
fn script(project: &Project) -> String {
    let step = |rule: &Rule| {
        let target = &rule.target;
        let newer: String = rule.inputs.iter().map(|input| format!(" || [ {input} -nt {target} ]")).collect();
        format!("if [ ! -e {target} ]{newer}; then\n  {} || exit 3\nfi\n", rule.recipe)
    };
    project.rules("").iter().map(step).collect()
}
