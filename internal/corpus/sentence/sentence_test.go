package sentence

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// cuts are model-written paragraphs, with ¦ between their sentences.
var cuts = map[string][]string{
	"zh": {
		"下雨了。¦你带伞了吗？¦没有！",
		"他说：“我很累。”¦然后他就睡了。",
		"他说：“走吧。”¦“好。”¦我们走了。",
		`他说："走吧。"¦"好。"`,
		`他走了。¦"你好。"她说。`,
		"他说：“我很累。¦我要睡了。”",
		"版本 3.14 见 a.txt 文件。¦真的吗?¦是的.¦好……也许吧。",
		"或３．１４吧。¦对!¦真的吗？！¦走。",
		"2.1. 安装软件包",
		"请看下文。[12]",
		"请看下文。 [12]¦ 然后动手。",
		"用 ? 匹配一个字符。¦用 ``'.'`` 分隔。¦os.path 也行。",
		"这个函数（真的！）会返回。¦（见下文。）¦完了。",
		"你好！¦😀",
	},
	"ja": {"「行こう。」と彼は言った。¦「はい。」¦とても寒い。"},
	"ko": {"네.¦ 비가 옵니다.¦ 우산이 있어요?"},
	"en": {
		"It rained.¦ Did you mind?¦ No!",
		`"Go home," he said.¦ "Now!"¦ She went.`,
		`"Why?" she asked.`,
		"Dr. Lee met J. Smith in the U.S. Senate, e.g. at No. 5.¦ It cost $3.50.",
		"See example.org/a?b=C for more.¦ (It is long.)¦ Read it.",
		"7.1. Suspicious changes",
		"So do I.¦ Tom said no.¦ Mary didn't.¦ Ann left at 5 p.m.¦ She was tired.",
		"He (yes! He) left.¦ It ended (see below.)¦ Then it rained.",
		"Wait… what?¦ Well...¦ Go on.[3]¦ Fine.",
		"it rained all day.¦ did you mind?¦ ask dr. lee at 5 p.m. today",
		"a dog runs .¦ a man sits .",
		"It has apples, pears etc. and more.¦ Good.",
		"One line\nwraps.¦ A heading\u2029¦Text",
		"Ask Ｄｒ． Ｌｅｅ now.",
	},
	"de": {
		"Am 3. Mai kam sie bzw. Frau Berg.¦ Es regnete.",
		"Er mag Obst, z. B. Äpfel, u. a. Boskop, z.B. Rote.¦ Sie ist 30.¦ Er auch.",
		"„Gut.“¦ Er ging.¦ »Nein.«¦ Sie blieb.",
	},
	"cs":     {"Chrám sv. Víta stojí od 21. 11. 1344.¦ Byl to sen.¦ Karel IV. Lucemburský ho založil."},
	"fr":     {"« Oui. »¦ Bon.¦ Quoi ?¦ Il y en a.¦ M. Roy est là."},
	"es":     {"Hola.¦ ¿Está la Sra. Ruiz?¦ ¡Sí!"},
	"ru":     {"Он живёт на ул. Мира в г. Омске.¦ Это я.¦ А. С. Пушкин писал стихи."},
	"el":     {"Τι κάνεις;¦ Καλά.¦ Εσύ\u037e¦ Ο κ. Νίκος ήρθε.", "Γράψε a; B και τέλος."},
	"hy":     {"Անձրև է գալիս։¦ Մենք տանն ենք:¦ Լավ է։"},
	"ka":     {"წვიმს.¦ ჩვენ სახლში ვართ!¦ ი. ჭავჭავაძე მწერალია?¦ კი."},
	"am":     {"ዝናብ ይዘንባል።¦ ቤት ነን፧¦ አዎ፡፡¦ ጥሩ፡ነው።"},
	"bo":     {"ཆར་པ་འབབ་ཀྱི་འདུག།¦ ང་ཚོ་ནང་ལ་ཡོད། །¦ཡག་པོ་རེད།"},
	"hi":     {"बारिश हुई।¦ डॉ. शर्मा घर गए|¦ हम भी गए॥"},
	"ar":     {"هل تمطر؟¦ نعم.¦ جاء د. أحمد اليوم."},
	"ur":     {"بارش ہو رہی ہے۔¦ ہم گھر پر ہیں۔"},
	"he":     {"יורד גשם.¦ אנחנו בבית."},
	"km":     {"ភ្លៀងធ្លាក់។¦ យើងនៅផ្ទះ។"},
	"my":     {"မိုးရွာတယ်၊ အေးတယ်။¦ အိမ်မှာရှိတယ်။"},
	"th":     {"เขาเกิดปี พ.ศ. 2500 ที่กรุงเทพ"},
	"no tag": {"Mr. Li left.¦ 下雨了。¦बारिश हुई।"},
}

func TestSplit(t *testing.T) {
	for tag, paragraphs := range cuts {
		for _, marked := range paragraphs {
			want := strings.Split(marked, "¦")
			for i := range want {
				want[i] = strings.TrimSpace(want[i])
			}
			if got := NewSplitter(tag).Split(strings.ReplaceAll(marked, "¦", "")); !slices.Equal(got, want) {
				t.Errorf("%s: got %q, want %q", tag, got, want)
			}
		}
	}
}

func TestSplittingLosesOnlySpace(t *testing.T) {
	parts := strings.Split("a|Word|Dr|3|我|ა|α|;|։|།| | |\u3000|\n|\u2029|.|.|。|！|?|,|…|”|“|\"|» |(|)|[1]|\u0301|\x00|\xff|\xe4\xb8|😀", "|")
	random, splitter := rand.New(rand.NewPCG(1, 1)), NewSplitter("de")
	for range 20_000 {
		var text strings.Builder
		for range random.IntN(25) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		rest, found := text.String(), splitter.Split(text.String())
		for _, sentence := range found {
			var ok bool
			if rest, ok = strings.CutPrefix(strings.TrimSpace(rest), sentence); !ok || sentence == "" {
				t.Fatalf("%q became %q", &text, found)
			}
		}
		if strings.TrimSpace(rest) != "" {
			t.Fatalf("%q became %q", &text, found)
		}
	}
}

// Quadratic work on any of these would take many minutes.
func TestSplittingTakesLinearTime(t *testing.T) {
	start := time.Now()
	for _, unit := range []string{" ", ")", ".", ". ", "1. ", "[1]", "!", "(", "\u0301", "\u00ad", "Dr. Xavier Ypsilon, "} {
		if found := NewSplitter("en").Split("Go." + strings.Repeat(unit, 400_000/len(unit)) + "A"); len(found) == 0 {
			t.Errorf("%q gave no sentence", unit)
		}
	}
	if took := time.Since(start); took > time.Minute {
		t.Errorf("it took %s", took)
	}
}
