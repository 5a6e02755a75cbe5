use super::{Choice, Conflict, FoundBy, Installed, Machine, Requirement, Toolset, resolve};
use crate::cuda::{Catalogue, Gpu, Msvc, Release, Releases, history, parse_number};
use crate::rewrite::nvcc::Toolkit;

/// `12.4`; `*12.4` is the build's own, `!12.4` is named by the user, and `+12.4` was fetched.
/// `12.4/12.8` has the headers of another release.
fn installed(text: &str) -> Installed {
    let bare = text.trim_start_matches(['*', '!', '+']);
    let (release, headers) = bare.split_once('/').unwrap_or((bare, bare));
    let release = Release::parse(release).unwrap();
    Installed {
        toolkit: Toolkit::new(text.into(), release, history::supported_by(release), ""),
        program: None,
        headers: Release::parse(headers),
        parts: Vec::new(),
        found_by: text.starts_with('*').then_some(FoundBy::Path).or(text.starts_with('!').then_some(FoundBy::Setting)),
        is_fetched: text.starts_with('+'),
    }
}

#[test]
fn the_choice() {
    let table = "
        installed       | GPUs          | driver | PyTorch | flag       | choice
        *12.4 12.8      | 8.6           | 13.0   |         |            | 12.4
        *12.4           | none          |        |         |            | 12.4
        *12.8           | 8.6           | 12.4   |         |            | 12.8
        *12.4 12.8      | 12.0          | 13.0   |         |            | 12.8
        *12.4 13.0 12.8 | 12.0          | 13.0   |         |            | 12.8
        *13.0 12.4      | 8.6           | 13.0   | 12.6    |            | 12.4
        *13.0 12.9 12.6 | 8.6           | 13.0   | 12.6    |            | 12.6
        *13.0 12.9 12.4 | 8.6           | 12.4   |         |            | 12.4
        *13.0 12.4      | 6.1           | 13.0   |         |            | 12.4
        *12.4/12.8 12.0 | 8.6           | 13.0   |         |            | 12.4
                        | 8.6           | 13.0   | 12.6    |            | fetch 12.6
                        | 8.6           | 12.2   | 12.6    |            | fetch 12.6
                        | 12.0          | 13.0   | 12.6    |            | fetch 12.8
                        | 12.0          | 12.8   | 12.6    |            | fetch 12.8
                        | 8.6           | 13.2   |         |            | fetch >=12.0,<=12.9
                        | 8.6           | 14.1   |         |            | fetch >=12.0,<=12.9
                        | 8.6           | 14.1   | 14.0    |            | fetch 14.0
                        | none          |        |         |            | fetch >=12.0,<=12.9
        *12.4           | 12.0          | 13.2   |         |            | fetch >=12.8,<=12.9
        *12.4           | 11.0          | 13.2   |         |            | fetch >=13.0,<=13.2
        *12.4/none      | 8.6           | 12.6   |         |            | fetch >=12.0,<=12.6
        *13.0           | 6.1           | 13.0   |         |            | fetch >=12.0,<=12.9
        *13.0           | 6.1 12.0      | 13.0   |         |            | fetch >=12.8,<=12.9
        *13.0           | 8.6           | 12.4   |         |            | fetch >=12.0,<=12.4
        *12.4           | 12.0          | 13.0   |         | offline    | rewrite on 12.4
        *11.2 11.8 12.8 | 12.0          | 13.0   | 11.8    |            | rewrite on 11.8
        *12.4 12.0      | 14.0          | 13.0   |         |            | rewrite on 12.4
        *12.9 12.4      | 14.0          | 12.6   |         |            | rewrite on 12.4
                        | 8.6           | 13.0   | 12.6    | offline    | conflict
        *12.4           | 8.6           | 13.0   | 11.8    |            | fetch 11.8
        *12.4           | 8.6           | 13.0   | 11.8    | offline    | warn on 12.4
        *12.4           | 8.6           | 13.0   | 10.2    |            | warn on 12.4
                        | 8.6           | 13.0   | 11.1    |            | fetch 11.4
                        | 8.9           | 13.0   | 11.3    |            | fetch 11.8
        *11.2           | 8.9           | 13.0   |         |            | fetch 11.8
        *12.4           | 3.5           | 13.0   |         |            | fetch >=11.4,<=11.8
        *12.4           | 6.1           | 13.0   | 13.0    |            | warn on 12.4
        *12.4           | 8.6           | 12.4   | 13.0    |            | warn on 12.4
        *12.4           | 8.6           | 11.4   |         |            | fetch 11.4
        *12.4 12.8      | 8.6           | 13.0   |         | 12.8       | 12.8
        *12.4 12.8      | 12.0          | 13.0   |         | 12         | 12.8
        *12.4 12.8      | 12.0          | 13.0   |         | 12.4       | rewrite on 12.4
                        | 12.0          | 13.0   |         | 12.4       | fetch 12.4
        *12.4           | 8.6           | 12.4   | 12.6    | 13         | fetch >=13.0,<14
                        | 8.6           | 13.0   | 12.6    | 12         | fetch 12.6
        *12.4           | 8.6           | 13.0   |         | 11         | fetch >=11.4,<=11.8
        *12.4           | 8.6           | 13.0   |         | 11.2       | conflict
        *13.0/13.2 12.4 | 8.6           | 13.0   |         |            | fetch 13.0
        *12.4           | 8.6           | 13.0   | 13.0    | offline    | warn on 12.4
        *12.4 12.8      | 12.0          | 13.0   | 11.8    |            | fetch 11.8
        *13.0           | 6.1           | 13.0   |         | offline    | warn on 13.0
        *13.0           | 6.1           | 13.0   | 13.0    |            | fetch >=12.0,<=12.9
                        | 8.6           | 13.0   | 10.2    |            | conflict
                        | 6.1           | 13.0   | 13.0    |            | conflict
        *12.4 +13.0     | 12.0          | 13.0   |         |            | fetch >=12.8,<=12.9
        *12.4 +13.0     | 12.0          | 13.0   |         | offline    | 13.0
        +13.0           | 8.6           | 13.0   |         |            | fetch >=12.0,<=12.9
        13.0            | 8.6           | 13.0   |         |            | 13.0
                        | 11.0          | 14.1   |         |            | fetch >=13.0,<14
        *12.4           | list 12.0     |        |         |            | fetch >=12.8,<=12.9
        *13.0 12.4      | list 6.1      |        |         |            | 12.4
        *12.8           | list 3.5 12.0 |        |         |            | rewrite on 12.8
                        | 8.6           | 13.0   | 12.6    | lacks 12.6 | fetch 12.5
                        | 8.6           | 13.0   | 12.8    | lacks 12.8 | fetch 12.9
                        | 10.3          | 13.0   | 12.6    |            | fetch 12.9
        *12.4           | 8.6           | 13.0   | 13.0    | >=12.8     | fetch 13.0
        *12.4           | 8.6           | 13.0   | 12.6    | >=12.8     | fetch 12.8
        *12.4           | 8.6           | 13.0   |         | 13.9       | fetch 13.9
        !12.4 12.8      | 12.0          | 13.0   |         |            | rewrite on 12.4
        !12.4 12.8      | 12.0          | 13.0   |         | 12         | 12.8";
    for row in table.lines().skip(2) {
        let [toolkits, gpus, driver, pytorch, flag, expected] = row.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        let numbered = || gpus.split(' ').filter_map(parse_number).map(Gpu);
        let machine = Machine {
            toolkits: toolkits.split_whitespace().map(installed).collect(),
            gpus: numbered().filter(|_| !gpus.starts_with("list")).collect(),
            listed_gpus: numbered().map(|gpu| ("CUDAARCHS", gpu)).collect(),
            driver: Release::parse(driver),
            pytorch: Release::parse(pytorch),
            ..Machine::default()
        };
        let mut catalogue = Catalogue::default();
        if flag == "offline" {
            catalogue = Catalogue::new(true);
        } else if let Some(release) = flag.strip_prefix("lacks ") {
            catalogue.withdraw_toolkits(Releases::parse(release).unwrap());
        }
        let requirements = machine.requirements(Releases::parse(flag).map(Requirement::cuda_flag));
        let told = resolve(&machine, &requirements, &catalogue).map(|resolution| match resolution.toolkit {
            Choice::Download(releases) => format!("fetch {releases}"),
            Choice::Installed(chosen) if resolution.is_a_compromise() => format!("warn on {}", chosen.release()),
            Choice::Installed(chosen) if resolution.given_up.is_empty() => chosen.release().to_string(),
            Choice::Installed(chosen) => format!("rewrite on {}", chosen.release()),
        });
        assert_eq!(told.as_deref().unwrap_or("conflict"), expected, "{row}");
    }
}

#[test]
fn the_choice_of_a_toolset() {
    let table = "
        installed  | toolsets          | GPU  | PyTorch | choice
        *12.4      | 14.44 14.29       | 8.6  |         | 12.4 with 14.44
        *12.4      | 14.29 14.44       | 8.6  |         | 12.4 with 14.29
        *12.1      | 14.44 14.39 14.29 | 8.6  |         | 12.1 with 14.39
        *11.2      | 14.44 14.39 14.29 | 8.6  |         | 11.2 with 14.29
        *12.1 12.6 | 14.44 14.29       | 8.6  |         | 12.1 with 14.29
        *12.1 12.6 | 14.44             | 8.6  |         | 12.6 with 14.44
        *12.1      | 14.40             | 8.6  | 12.1    | fetch 12.4 with 14.40
        *13.0      | 14.16             | 8.6  |         | fetch >=12.0,<=12.9 with 14.16
        *12.8      | 14.50 14.44       | 12.0 |         | 12.8 with 14.44
        *12.8      | 14.51             | 12.0 |         | fetch >=13.2,<14 with 14.51
                   | 14.44             | 8.6  |         | fetch >=12.4,<=12.9 with 14.44
        *12.8      | 14.51             | 12.0 | 12.8    | add MSVC v143 x64/x86 build tools,
        *12.8      | 14.51             | 6.1  |         | add MSVC v143 x64/x86 build tools,
                   | 14.51             | 8.6  | 12.6    | add MSVC v143 x64/x86 build tools,
        *11.8 12.4 | 14.44             | 8.6  | 11.8    | add MSVC v143 x64/x86 build tools (v14.39),
        *11.3      | 14.44             | 8.6  | 11.3    | add MSVC v142 x64/x86 build tools,";
    for row in table.lines().skip(2) {
        let [toolkits, toolsets, gpu, pytorch, expected] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let toolset = |version: &str| Toolset { version: Msvc::parse(version).unwrap(), folder: version.into() };
        let machine = Machine {
            toolkits: toolkits.split_whitespace().map(installed).collect(),
            toolsets: toolsets.split(' ').map(toolset).collect(),
            gpus: vec![Gpu(parse_number(gpu).unwrap())],
            pytorch: Release::parse(pytorch),
            ..Machine::default()
        };
        let (requirements, catalogue) = (machine.requirements([]), Catalogue::default());
        let told = match resolve(&machine, &requirements, &catalogue).ok().filter(|found| !found.is_a_compromise()) {
            Some(resolution) => {
                let releases = resolution.toolkit.releases();
                let verb = if resolution.toolkit.installed().is_some() { "" } else { "fetch " };
                format!("{verb}{releases} with {}", machine.toolset_for(releases.oldest).unwrap().version)
            }
            None => {
                let way =
                    Conflict::new(&machine, &requirements, &catalogue).ways_out(&Default::default())[0].to_string();
                way.replace("in the Visual Studio Installer, add the component", "add")
            }
        };
        assert_eq!(told.split(" and then").next(), Some(expected), "{row}");
    }
}
