package xlang

import (
	"reflect"
	"strings"
	"testing"
)

const described = `#if __DESIGNER_DATA
#error Do not define __DESIGNER_DATA.
<om:MetaModel/>
#endif // __DESIGNER_DATA
module Shop {
  internal porttype Ask { requestresponse Price { Order, Quote }; };
  internal service longrunning transaction Approve {
    [Microsoft.XLANGs.BaseTypes.PhysicalBinding("FILE", "C:\\In\\*.xml", typeof(Shop.Split))]
    port implements Other.InType In;
    [Microsoft.XLANGs.BaseTypes.LogicalBinding()] port uses Ask Pricing;
    [Microsoft.XLANGs.BaseTypes.DirectBinding()] port uses Other.OutType Box;
    message Order o;
    body () {
      activate ((Shop.Region == "EU")) receive (In.Submit, o);
      if (o.Total > 1) { call Check (o); } else { exec Other.Audit (o); }
    }
  }
}`

func TestAFileIsDescribedByItsPortsAndCalls(t *testing.T) {
	got, err := Describe([]byte(described))
	want := &Description{Name: "Shop.Approve", Calls: []string{"Shop.Check"}, Starts: []string{"Other.Audit"}, Activated: true, Ports: []Port{
		{Name: "In", Line: 9, Receives: true, Binding: Physical, Transport: "FILE", URI: `C:\In\*.xml`, ReceivePipeline: "Shop.Split"},
		{Name: "Pricing", Line: 10, TwoWay: true, Binding: Logical},
		{Name: "Box", Line: 11, Binding: Direct},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestAFileThatIsCutShortOrNestedTooDeepIsAnError(t *testing.T) {
	for size := range len(described) {
		if _, err := Describe([]byte(described[:size])); err == nil {
			t.Fatalf("%d bytes were accepted", size)
		}
	}
	_, err := Describe([]byte("module M { service S { body () " + strings.Repeat("{", 5000)))
	if err == nil || !strings.Contains(err.Error(), "nested") {
		t.Fatal(err)
	}
}
