use std::fs;

use super::Purpose::*;
use super::*;

fn parsed(line: &str) -> Build {
    Build::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
}

/// In each row, `@` is a project's folder, which has a Makefile in `src` and a folder of CMake's in `out`.
#[test]
fn every_spelling_of_a_command_gives_the_same_build() {
    let folder = tempfile::tempdir().unwrap();
    let root = text::of(full_path(folder.path()));
    let cache = format!("CMAKE_HOME_DIRECTORY:INTERNAL={root}\n");
    let info = format!(r#"{{"directories": {{"source": "{root}"}}}}"#);
    for (name, content) in [
        ("src/Makefile", ""),
        ("CMakeLists.txt", ""),
        ("meson.build", ""),
        ("setup.py", ""),
        ("list", &format!("-e {root}")),
        ("out/CMakeCache.txt", &cache),
        ("out/CMakeFiles/a", ""),
        ("out/sub/CMakeFiles/a", ""),
        ("m/meson-info/meson-info.json", &info),
    ] {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), content).unwrap();
    }
    let rows: [(&str, &[&str]); 9] = [
        (
            "make Builds @/src [@/src] lib",
            &[
                "make -C @/src lib",
                "make -sC @/src lib",
                "make -sOline -C @/src lib",
                "make -C @/src -O lib",
                "make lib -C@/src -j 8",
                "gmake -j8 --directory=@/src A=1 lib",
                "/usr/bin/make --directory @ -C src -f Makefile lib",
                "env A=1 -u B make -C @/src/../src lib",
                "time -p nice -n 5 nohup timeout -s INT 60 taskset -c 0,1 make -kC @/src lib",
            ],
        ),
        (
            "cmake Builds @ [@/out] lib",
            &[
                "cmake --build @/out --target lib",
                "cmake --build=@/out -j 8 --target=lib --config Release",
                "nice cmake --build @/out -t lib",
                "make -C @/out lib",
                "make -sC @/out/sub lib",
                "ninja -j 4 -C @/out lib",
            ],
        ),
        (
            "pip Builds @ [@] ",
            &[
                "pip install @",
                "pip3.11 -q --python wheel install -ve@ --default-t 100",
                "/env/bin/python3 -u -X dev -mpip wheel -w @/src @[gpu]",
                "env A=1 nice python -m pip install --requirem=@/list",
            ],
        ),
        (
            "uv Builds @ [@] ",
            &["uv pip install @", "uv --directory @ sync --extra cuda", "uv build --project=@", "uv pip sync @/list"],
        ),
        ("setuptools Builds @ [@] install", &["python @/setup.py install", "@/setup.py -q install --prefix test"]),
        ("cmake UsesResults @ [@/out] install", &["cmake --install @/out --prefix /opt", "make -C @/out install"]),
        (
            "cmake Configures @ [@/out] ",
            &["cmake -S @ -B @/out -DA=1", "cmake -G Ninja -B@/out @", "cmake3 @/out -Wno-dev"],
        ),
        ("meson Builds @ [@/m] ", &["meson compile -C @/m", "ninja -C@/m", "stdbuf -oL ninja -v -C @/m"]),
        (
            "meson Configures @ [@/m] ",
            &["meson setup @/m @", "meson setup --buildtype release @ @/m", "meson @/m @ -Da=1"],
        ),
    ];
    for (expected, spellings) in rows {
        for spelling in spellings {
            let Build { tool, purpose, project, folders, goals, .. } = parsed(&spelling.replace('@', &root));
            let folders = text::list(folders.iter().map(text::of), " ");
            let described =
                format!("{} {purpose:?} {} [{folders}] {}", tool.name(), text::of(project), goals.join(" "));
            assert_eq!(described.replace(&root, "@"), expected, "{spelling}");
        }
    }
}

#[test]
fn only_a_build_is_safe_to_repeat() {
    for (line, expected) in [
        ("make -j8 all NVCC=nvcc release", Builds),
        ("make train_net runtime", Builds),
        ("make -C tests runtime.o test.o", Builds),
        ("make install", UsesResults),
        ("make -sq all", Asks),
        ("ninja -n", Asks),
        ("make test", DoesMore),
        ("make train", DoesMore),
        ("make sub/unittest", DoesMore),
        ("make run-tests", DoesMore),
        ("cmake -B build -DBUILD_TESTS=ON", Configures),
        ("cmake --build build --target=run", DoesMore),
        ("cmake --build build --target all check", DoesMore),
        ("cmake -P deploy.cmake", Unknown),
        ("cargo build --release", Builds),
        ("cargo run build", Unknown),
        ("MSBuild.exe ops.sln /t:Rebuild /p:Configuration=Release", Builds),
        (r"nmake /f tests\Makefile.win", Builds),
        ("msbuild ops.sln -t:Build;Test", DoesMore),
        (r"msbuild build\RUN_TESTS.vcxproj", DoesMore),
        ("nmake test", DoesMore),
        ("nvcc -c k.cu", Builds),
        ("nvcc -run k.cu", DoesMore),
        ("python setup.py build_ext --inplace", Builds),
        ("python -m build", Builds),
        ("python setup.py upload", DoesMore),
        ("pip uninstall wheel", Unknown),
        ("uv tool install a", Unknown),
        ("uv run train.py build", Unknown),
        ("python train.py install", Unknown),
        ("python -c make", Unknown),
        ("env -i make", Unknown),
        ("sh -c make", Unknown),
    ] {
        assert_eq!(parsed(line).purpose, expected, "{line}");
    }
}

#[test]
fn the_value_of_an_option_is_no_package() {
    assert_eq!(parsed("pip install --timeout 9 -U Flash_Attn==2 --pre a").packages, ["flash-attn", "a"]);
    assert_eq!(parsed("uv pip install --torch-backend auto a").packages, ["a"]);
}

#[test]
fn a_launcher_stays_in_front_and_an_env_becomes_the_environment() {
    let build = parsed("nice -n 5 env A=1 make all");
    assert_eq!(build.launched(&build.command()), ["nice", "-n", "5", "make", "all"]);
    assert_eq!(build.with_its_variables(&Environment::default()).get("A"), Some("1".into()));
    assert_eq!(parsed("env A=1 printenv").command(), ["env", "A=1", "printenv"]);
}
