package read

import "testing"

func oneUnit(source, target string) files {
	return files{"a.xlf": `<xliff><file source-language="en" target-language="de"><trans-unit><source>` + source + `</source>` + target +
		`</trans-unit><trans-unit><source>Yes <x id="1"/></source><target>Ja <x id="1"/></target></trans-unit></file></xliff>`}
}

func TestTagsThatAreLeftOutJoinNoWords(t *testing.T) {
	for source, want := range map[string]string{
		`Open<g id="1">the door</g>now`:                                      "Open the door now",
		`Open<bpt id="1">&lt;li&gt;</bpt>doors<ept id="1">&lt;/li&gt;</ept>`: "Open doors",
		`Drink H<g id="1">2</g>O now`:                                        "Drink H2O now",
		`The <g id="1">F</g>ile menu`:                                        "The File menu",
		`Say <g id="1">파일 이름</g>을 now`:                                       "Say 파일 이름을 now",
	} {
		oneUnit(source, "<target>Los</target>").wantOutcomes(t, "en", "de", want+" = Los", "Yes <x/> = Ja <x/>")
	}
}

func TestACodeWithOnlyAnIDIsThatOfTheSource(t *testing.T) {
	oneUnit(`Bye <x id="1" equiv-text="{name}"/><x id="2" ctype="lb"/>now`, `<target>Ade <x id="1"/><x id="2"/>jetzt</target>`).
		wantOutcomes(t, "en", "de", "Bye {name} now = Ade {name} jetzt", "Yes <x/> = Ja <x/>")
}

func TestAToolsOwnStateMayNameAMachine(t *testing.T) {
	oneUnit("No", `<target state="x-machine-translated">Nein</target>`).wantOutcomes(t, "en", "de", MachineOutput, "Yes <x/> = Ja <x/>")
}
