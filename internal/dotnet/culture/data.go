package culture

type region struct {
	name, point, group             string
	currency, price, negativePrice string
	shortDate, longDate, longTime  string
}

const (
	space   = "\u00a0"
	clock24 = "HH:mm:ss"
	clock12 = "h:mm:ss tt"
)

var regions = []region{
	{"en-US", ".", ",", "$", "$n", "($n)", "M/d/yyyy", "dddd, MMMM d, yyyy", clock12},
	{"en-GB", ".", ",", "£", "$n", "-$n", "dd/MM/yyyy", "dd MMMM yyyy", clock24},
	{"en-IE", ".", ",", "€", "$n", "-$n", "dd/MM/yyyy", "dddd d MMMM yyyy", clock24},
	{"en-AU", ".", ",", "$", "$n", "-$n", "d/MM/yyyy", "dddd, d MMMM yyyy", clock12},
	{"en-NZ", ".", ",", "$", "$n", "-$n", "d/MM/yyyy", "dddd, d MMMM yyyy", clock12},
	{"en-CA", ".", ",", "$", "$n", "-$n", "yyyy-MM-dd", "MMMM d, yyyy", clock12},
	{"da-DK", ",", ".", "kr.", "n $", "-n $", "dd-MM-yyyy", "d. MMMM yyyy", clock24},
	{"de-DE", ",", ".", "€", "n $", "-n $", "dd.MM.yyyy", "dddd, d. MMMM yyyy", clock24},
	{"de-AT", ",", space, "€", "$ n", "-$ n", "dd.MM.yyyy", "dddd, d. MMMM yyyy", clock24},
	{"de-CH", ".", "’", "CHF", "$ n", "$-n", "dd.MM.yyyy", "dddd, d. MMMM yyyy", clock24},
	{"es-ES", ",", ".", "€", "n $", "-n $", "dd/MM/yyyy", "dddd, d 'de' MMMM 'de' yyyy", "H:mm:ss"},
	{"fr-FR", ",", space, "€", "n $", "-n $", "dd/MM/yyyy", "dddd d MMMM yyyy", clock24},
	{"fr-BE", ",", space, "€", "n $", "-n $", "dd-MM-yy", "dddd d MMMM yyyy", clock24},
	{"fr-CA", ",", space, "$", "n $", "(n $)", "yyyy-MM-dd", "d MMMM yyyy", clock24},
	{"fr-CH", ",", space, "CHF", "n $", "-n $", "dd.MM.yyyy", "dddd, d MMMM yyyy", clock24},
	{"it-IT", ",", ".", "€", "n $", "-n $", "dd/MM/yyyy", "dddd d MMMM yyyy", clock24},
	{"ja-JP", ".", ",", "¥", "$n", "-$n", "yyyy/MM/dd", "yyyy'年'M'月'd'日'", "H:mm:ss"},
	{"nb-NO", ",", space, "kr", "$ n", "$ -n", "dd.MM.yyyy", "dddd d. MMMM yyyy", clock24},
	{"nl-NL", ",", ".", "€", "$ n", "$ -n", "d-M-yyyy", "dddd d MMMM yyyy", clock24},
	{"nl-BE", ",", ".", "€", "$ n", "$ -n", "d/MM/yyyy", "dddd d MMMM yyyy", "H:mm:ss"},
	{"pt-BR", ",", ".", "R$", "$ n", "-$ n", "dd/MM/yyyy", "dddd, d 'de' MMMM 'de' yyyy", clock24},
	{"pt-PT", ",", space, "€", "n $", "-n $", "dd/MM/yyyy", "d 'de' MMMM 'de' yyyy", clock24},
	{"sv-SE", ",", space, "kr", "n $", "-n $", "yyyy-MM-dd", "'den 'd MMMM yyyy", clock24},
}

// language holds names parted by spaces. English has the invariant culture's.
type language struct{ months, shortMonths, days, shortDays, monthDay string }

var languages = map[string]language{
	"en": {monthDay: "d MMMM"},
	"da": {
		"januar februar marts april maj juni juli august september oktober november december",
		"jan feb mar apr maj jun jul aug sep okt nov dec",
		"søndag mandag tirsdag onsdag torsdag fredag lørdag", "sø ma ti on to fr lø", "d. MMMM",
	},
	"de": {
		"Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
		"Jan Feb Mrz Apr Mai Jun Jul Aug Sep Okt Nov Dez",
		"Sonntag Montag Dienstag Mittwoch Donnerstag Freitag Samstag", "So Mo Di Mi Do Fr Sa", "d. MMMM",
	},
	"es": {
		"enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
		"ene. feb. mar. abr. may. jun. jul. ago. sep. oct. nov. dic.",
		"domingo lunes martes miércoles jueves viernes sábado", "do. lu. ma. mi. ju. vi. sá.", "d 'de' MMMM",
	},
	"fr": {
		"janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
		"janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
		"dimanche lundi mardi mercredi jeudi vendredi samedi", "dim. lun. mar. mer. jeu. ven. sam.", "d MMMM",
	},
	"it": {
		"gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
		"gen feb mar apr mag giu lug ago set ott nov dic",
		"domenica lunedì martedì mercoledì giovedì venerdì sabato", "dom lun mar mer gio ven sab", "d MMMM",
	},
	"ja": {
		"1月 2月 3月 4月 5月 6月 7月 8月 9月 10月 11月 12月", "1 2 3 4 5 6 7 8 9 10 11 12",
		"日曜日 月曜日 火曜日 水曜日 木曜日 金曜日 土曜日", "日 月 火 水 木 金 土", "M'月'd'日'",
	},
	"nb": {
		"januar februar mars april mai juni juli august september oktober november desember",
		"jan feb mar apr mai jun jul aug sep okt nov des",
		"søndag mandag tirsdag onsdag torsdag fredag lørdag", "søn. man. tir. ons. tor. fre. lør.", "d. MMMM",
	},
	"nl": {
		"januari februari maart april mei juni juli augustus september oktober november december",
		"jan feb mrt apr mei jun jul aug sep okt nov dec",
		"zondag maandag dinsdag woensdag donderdag vrijdag zaterdag", "zo ma di wo do vr za", "d MMMM",
	},
	"pt": {
		"janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
		"jan fev mar abr mai jun jul ago set out nov dez",
		"domingo segunda-feira terça-feira quarta-feira quinta-feira sexta-feira sábado", "dom seg ter qua qui sex sáb", "d 'de' MMMM",
	},
	"sv": {
		"januari februari mars april maj juni juli augusti september oktober november december",
		"jan feb mar apr maj jun jul aug sep okt nov dec",
		"söndag måndag tisdag onsdag torsdag fredag lördag", "sön mån tis ons tor fre lör", "'den 'd MMMM",
	},
}
