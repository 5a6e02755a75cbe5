use super::choice::{Choice, Demands};
use super::find::Origin;
use super::installed::Installed;
use crate::cuda::{Gpu, Release, Supported, parse_range};
use crate::nvcc::Toolkit;
use crate::toolkit::Compiler;

/// `12.4`; `*12.4` for the build's own; `12.4/12.8` for one with another release's headers.
fn installed(text: &str) -> Installed {
    let (release, headers) =
        text.trim_start_matches('*').split_once('/').unwrap_or((text.trim_start_matches('*'), "same"));
    let numbers = match release {
        "11.2" => "35 50 61 75 80 86",
        "11.8" => "35 50 61 75 80 86 89 90",
        "12.0" | "12.4" | "12.6" => "50 61 75 80 86 89 90",
        "12.8" | "12.9" => "50 61 75 80 86 89 90 100 120",
        _ => "75 80 86 89 90 100 120",
    };
    let names: Vec<_> =
        numbers.split(' ').flat_map(|number| [format!("sm_{number}"), format!("compute_{number}")]).collect();
    let release = Release::parse(release).unwrap();
    Installed {
        compiler: Compiler { path: text.into(), program: None },
        toolkit: Toolkit::new(text.into(), release, Supported::from_names(names.iter().map(String::as_str)), ""),
        headers: if headers == "same" { Some(release) } else { Release::parse(headers) },
        origin: text.starts_with('*').then_some(Origin::Path),
        is_fetched: false,
    }
}

#[test]
fn the_choice() {
    let table = "
        installed      | GPUs     | driver | PyTorch | flag      | choice
        *12.4 12.8     | 8.6      | 13.0   |         |           | 12.4
        *12.4          | none     |        |         |           | 12.4
        *12.8          | 8.6      | 12.4   |         |           | 12.8
        *12.4 12.8     | 12.0     | 13.0   |         |           | 12.8
        *12.4 13.0 12.8| 12.0     | 13.0   |         |           | 12.8
        *13.0 12.4     | 8.6      | 13.0   | 12.6    |           | 12.4
        *13.0 12.9 12.6| 8.6      | 13.0   | 12.6    |           | 12.6
        *13.0 12.9 12.4| 8.6      | 12.4   |         |           | 12.4
        *13.0 12.4     | 6.1      | 13.0   |         |           | 12.4
        *12.4/12.8 12.0| 8.6      | 13.0   |         |           | 12.0
                       | 8.6      | 13.0   | 12.6    |           | fetch 12.6
                       | 8.6      | 12.2   | 12.6    |           | fetch 12.6
                       | 12.0     | 13.0   | 12.6    |           | fetch >=12.8,<=12.9
                       | 12.0     | 12.8   | 12.6    |           | fetch 12.8
                       | 8.6      | 13.2   |         |           | fetch >=13.0,<=13.2
                       | 8.6      | 14.1   |         |           | fetch >=13.0,<14
                       | 8.6      | 14.1   | 14.0    |           | fetch 14.0
                       | none     |        |         |           | fetch >=13.0,<14
        *12.4          | 12.0     | 13.2   |         |           | fetch >=12.8,<=12.9
        *12.4          | 11.0     | 13.2   |         |           | fetch >=13.0,<=13.2
        *12.4/none     | 8.6      | 12.6   |         |           | fetch >=12.0,<=12.6
        *13.0          | 6.1      | 13.0   |         |           | fetch >=12.0,<=12.9
        *13.0          | 6.1 12.0 | 13.0   |         |           | fetch >=12.8,<=12.9
        *13.0          | 8.6      | 12.4   |         |           | fetch >=12.0,<=12.4
        *12.4          | 12.0     | 13.0   |         | offline   | rewrite on 12.4
        *11.2 11.8 12.8| 12.0     | 13.0   | 11.8    |           | rewrite on 11.8
        *12.4 12.0     | 14.0     | 13.0   |         |           | rewrite on 12.4
        *12.9 12.4     | 14.0     | 12.6   |         |           | rewrite on 12.4
                       | 8.6      | 13.0   | 12.6    | offline   | conflict
        *12.4          | 8.6      | 13.0   | 11.8    |           | conflict
        *12.4          | 6.1      | 13.0   | 13.0    |           | conflict
        *12.4          | 8.6      | 12.4   | 13.0    |           | conflict
        *12.4          | 8.6      | 11.4   |         |           | conflict
        *12.4 12.8     | 8.6      | 13.0   |         | 12.8      | 12.8
        *12.4 12.8     | 12.0     | 13.0   |         | 12        | 12.8
        *12.4 12.8     | 12.0     | 13.0   |         | 12.4      | rewrite on 12.4
                       | 12.0     | 13.0   |         | 12.4      | fetch 12.4
        *12.4          | 8.6      | 12.4   | 12.6    | 13        | fetch >=13.0,<14
                       | 8.6      | 13.0   | 12.6    | 12        | fetch 12.6
        *12.4          | 8.6      | 13.0   |         | 11        | conflict";
    for row in table.lines().skip(2) {
        let [toolkits, gpus, driver, pytorch, flag, expected] = row.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        let toolkits: Vec<_> = toolkits.split_whitespace().map(installed).collect();
        let demands = Demands {
            gpus: gpus.split(' ').filter_map(crate::cuda::parse_number).map(Gpu).collect(),
            driver: Release::parse(driver),
            pytorch: Release::parse(pytorch),
            range: parse_range(flag),
        };
        let choice =
            demands.relaxed_for_range().iter().find_map(|demands| demands.choose(&toolkits, flag != "offline"));
        let told = match choice {
            Some(Choice::Installed(chosen)) => chosen.toolkit.release.to_string(),
            Some(Choice::Download(download)) => format!("fetch {}", download.range()),
            Some(Choice::Rewriting(chosen)) => format!("rewrite on {}", chosen.toolkit.release),
            None => "conflict".to_owned(),
        };
        assert_eq!(told, expected, "{row}");
    }
}
